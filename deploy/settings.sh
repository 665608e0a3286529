# shellcheck shell=bash
# Settings, resource names and secrets, all defined by cli/deployment/staging.py.
# Each item of SECRETS (configured) and ALL_SECRETS has the form SETTING:SECRET_NAME:VARIABLE.

find_python() {
  local venv_directory=$BUILD_DIR/veille-python candidate
  local is_supported='import sys; assert sys.version_info >= (3, 14)'
  for candidate in "${PYTHON:-}" "$ROOT_DIRECTORY/.venv/bin/python" "$venv_directory/bin/python" \
    python3; do
    PYTHON=$candidate
    "$PYTHON" -c "$is_supported; import msgspec, pyarrow, pydantic_settings, tzdata" 2>/dev/null &&
      return
  done
  for candidate in python3.14 python3 ""; do
    [ -n "$candidate" ] || exit_with_error "Python 3.14 is required: install it, or run make setup"
    "$candidate" -c "$is_supported" 2>/dev/null && break
  done
  log_info "Installing the settings libraries into $venv_directory."
  PYTHON=$venv_directory/bin/python
  "$candidate" -m venv "$venv_directory" >&2
  "$PYTHON" -m pip install --quiet --disable-pip-version-check \
    --constraint "$ROOT_DIRECTORY/functions/requirements.txt" \
    msgspec pyarrow pydantic-settings tzdata >&2
}

run_staging() {
  PYTHONPATH=$ROOT_DIRECTORY PYTHONUTF8=1 "$PYTHON" -P -m cli.deployment.staging "$@"
}

read_settings() {
  local variables
  if [ -n "${PROJECT:-}" ]; then export VEILLE_GOOGLE__PROJECT=$PROJECT; fi
  if [ -n "${REGION:-}" ]; then export VEILLE_GOOGLE__REGION=$REGION; fi
  find_python
  variables=$(run_staging variables)
  eval "$variables"
  log_info "Project $PROJECT in $REGION, with settings from $SETTINGS_SOURCE."
}

# add_secret_version SETTING SECRET_NAME
add_secret_version() {
  run_staging secret "$1" | run_gcloud secrets versions add "$2" --data-file=-
}

store_secret() {
  local setting name
  IFS=: read -r setting name _ <<<"$1"
  create_if_missing secrets "$name" "" --replication-policy=user-managed "--locations=$REGION"
  if $IS_DRY_RUN; then
    run_gcloud secrets versions add "$name" --data-file=-
  elif ! run_gcloud secrets versions access latest "--secret=$name" 2>/dev/null |
    cmp -s - <(run_staging secret "$setting"); then
    retry_command add_secret_version "$setting" "$name"
  fi
}

store_secrets() {
  local secret
  for secret in $SECRETS; do store_secret "$secret"; done
}

# Fails if a deployed secret is no longer configured. A secret set by an environment variable is
# easy to omit, and the deployment would then lose its notification targets or its API key.
check_secrets() {
  local secret setting name deployed_names
  deployed_names=$(query_gcloud "" secrets list --format='value(name.basename())')
  for secret in $ALL_SECRETS; do
    IFS=: read -r setting name _ <<<"$secret"
    case " $SECRETS " in *" $secret "*) continue ;; esac
    grep -qx "$name" <<<"$deployed_names" || continue
    exit_with_error "$setting is deployed but missing from the settings. Set it, or run: gcloud secrets delete $name --project=$PROJECT" 2
  done
}

# grant_secret_access ACCOUNT SECTION
# Grants ACCOUNT read access to the secrets of the settings SECTION, and sets SECRET_FLAG.
grant_secret_access() {
  local secret setting name variable pairs=""
  for secret in $SECRETS; do
    IFS=: read -r setting name variable <<<"$secret"
    [ "${setting%%.*}" = "$2" ] || continue
    grant_role "$(get_member "$1")" secretmanager.secretAccessor secrets "$name"
    pairs="$pairs,$variable=$name:latest"
  done
  if [ -n "$pairs" ]; then
    SECRET_FLAG=--set-secrets=${pairs#,}
  else
    SECRET_FLAG=--clear-secrets
  fi
}

# Includes the secrets of sources that are no longer configured.
remove_source_credentials() {
  local name deployed_names
  deployed_names=$(query_gcloud "" secrets list --format='value(name.basename())')
  for name in $deployed_names; do
    case $EXTERNAL_SECRETS in *":$name:"*) continue ;; esac
    case $name in "${NAME_PREFIX}credentials-"*) ignore_not_found secrets delete "$name" ;; esac
  done
}

remove_secrets() {
  local secret name
  for secret in $ALL_SECRETS; do
    IFS=: read -r _ name _ <<<"$secret"
    ignore_not_found secrets delete "$name"
  done
  remove_source_credentials
}
