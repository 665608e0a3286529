# shellcheck shell=bash
# The Cloud Run job, the functions and their builds.

get_builds_bucket() { printf '%s-%sbuilds' "$PROJECT" "$NAME_PREFIX"; }
get_job_image() { printf '%s-docker.pkg.dev/%s/veille/job' "$REGION" "$PROJECT"; }
get_build_account() {
  printf 'projects/%s/serviceAccounts/%s' "$PROJECT" "$(get_account_email build)"
}

# The name that `gcloud run deploy --source` uses. A bucket's name cannot contain "google".
get_sources_bucket() { printf 'run-sources-%s-%s' "${PROJECT//google/elgoog}" "$REGION"; }

# A task takes 4 GiB, and one instance of each function 4.5 GiB in all.
warn_about_quota() {
  local memory_gib=$((4 * MAX_TASK_COUNT + 5))
  [ "$memory_gib" -le 40 ] ||
    log_info "Warning: max_jobs and jobs.max_tasks allow $MAX_TASK_COUNT tasks at once. With the functions," \
      "that takes $((MAX_TASK_COUNT + 5)) vCPU and $memory_gib GiB. Some projects have a Cloud Run quota" \
      "of 20 vCPU and 40 GiB per region: check yours for $REGION, or lower these settings."
}

# The functions are built in REGION, which some projects may not do. The database fixes the
# region, so a first deployment checks this before it creates any regional resource.
check_build_region() {
  [ -z "$DATABASE_REGION" ] || return 0
  (retry_command run_gcloud builds submit --no-source \
    "--config=$ROOT_DIRECTORY/deploy/region-check.yaml" "--region=$REGION" \
    "--service-account=$(get_build_account)" >/dev/null) ||
    exit_with_error "Cloud Build cannot build in $REGION; request build quota there, or set REGION to europe-west1, us-central1, us-west2, asia-east1, australia-southeast1 or southamerica-east1. No regional resource was created."
}

# apply_source_roles grant_role_role|revoke_role
# Applies the build account's roles on the bucket and the repository that all source deployments
# of the region share.
apply_source_roles() {
  "$1" "$(get_member build)" storage.objectViewer "storage buckets" "gs://$(get_sources_bucket)" \
    --condition=None
  "$1" "$(get_member build)" artifactregistry.repoAdmin "artifacts repositories" \
    cloud-run-source-deploy "--location=$REGION"
}

prepare_builds() {
  create_bucket "$(get_sources_bucket)"
  create_if_missing "artifacts repositories" cloud-run-source-deploy "--location=$REGION" \
    --repository-format=docker
  apply_source_roles grant_role
  create_bucket "$(get_builds_bucket)"
  create_if_missing "artifacts repositories" veille "--location=$REGION" --repository-format=docker
  grant_role "$(get_member build)" storage.objectViewer "storage buckets" \
    "gs://$(get_builds_bucket)" --condition=None
  grant_role "$(get_member build)" artifactregistry.writer "artifacts repositories" veille \
    "--location=$REGION"
}

# A build takes minutes, so it is retried only once, in case a role had not propagated.
run_build() {
  run_gcloud "$@" && return
  log_info "Retrying once in 60 s."
  sleep 60
  run_gcloud "$@" ||
    exit_with_error "The build failed twice. Fix the error above and run deploy.sh again."
}

deploy_job() {
  local image substitutions binding
  image=$(get_job_image)
  substitutions=_IMAGE=$image
  if [ -n "$ENCODER" ]; then substitutions+=,_EMBEDDED_MODEL=$ENCODER; fi
  grant_secret_access job model
  # The image holds only code, so it is built globally: new projects cannot build in every region.
  run_build builds submit "$STAGING_DIRECTORY/job" "--config=$ROOT_DIRECTORY/job/cloudbuild.yaml" \
    --region=global "--substitutions=$substitutions" \
    "--gcs-source-staging-dir=gs://$(get_builds_bucket)/job" \
    "--service-account=$(get_build_account)"
  apply_change run jobs deploy "$JOB" "--region=$REGION" "--image=$image" \
    "--service-account=$(get_account_email job)" \
    "--env-vars-file=$STAGING_DIRECTORY/job-env.json" "$SECRET_FLAG" --max-retries=0 \
    "--task-timeout=${TASK_TIMEOUT_SECONDS}s" --cpu=1 --memory=4Gi
  for binding in $JOB_BINDINGS; do
    grant_role "$(get_member "${binding%:*}")" "${binding#*:roles/}" "run jobs" "$JOB" \
      "--region=$REGION"
  done
}

# deploy_function NAME MEMORY CONCURRENCY [SECRETS_SECTION]
deploy_function() {
  local name=$NAME_PREFIX$1 url
  log_info "Deploying $1."
  grant_secret_access "$1" "${4:-}"
  run_build run deploy "$name" "--region=$REGION" "--source=$STAGING_DIRECTORY/functions" \
    "--function=$1" --base-image=python314 "--build-service-account=$(get_build_account)" \
    "--service-account=$(get_account_email "$1")" \
    "--env-vars-file=$STAGING_DIRECTORY/functions-env.json" "$SECRET_FLAG" \
    --no-allow-unauthenticated --cpu=1 "--memory=$2" "--concurrency=$3" --max-instances=3 \
    --timeout=600s
  grant_role "$(get_member push)" run.invoker "run services" "$name" "--region=$REGION"
  url=$(query_gcloud "https://$name-$PROJECT_NUMBER.$REGION.run.app" run services describe "$name" \
    "--region=$REGION" --format='value(status.url)')
  create_push_subscription "$1" "$url"
}

# Consumers are deployed before producers, so no function receives a message that it cannot decode.
deploy_functions() {
  local name reversed_names=""
  for name in $FUNCTIONS; do reversed_names="$name $reversed_names"; done
  for name in $reversed_names; do
    case $name in
      notification) deploy_function "$name" 1Gi 4 notify ;;
      synthesis) deploy_function "$name" 2Gi 1 model ;;
      *) deploy_function "$name" 512Mi 4 ;;
    esac
  done
}

remove_services() {
  local name
  for name in $FUNCTIONS; do
    ignore_not_found run services delete "$NAME_PREFIX$name" "--region=$REGION"
    ignore_not_found artifacts packages delete "$NAME_PREFIX$name" \
      --repository=cloud-run-source-deploy "--location=$REGION"
    ignore_not_found storage rm --recursive "gs://$(get_sources_bucket)/services/$NAME_PREFIX$name/"
  done
  ignore_not_found run jobs delete "$JOB" "--region=$REGION"
  ignore_not_found artifacts repositories delete veille "--location=$REGION"
  ignore_not_found storage rm --recursive "gs://$(get_builds_bucket)"
}
