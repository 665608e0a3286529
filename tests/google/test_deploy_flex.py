import json
from pathlib import Path

from tests.google.deploy_script import Plan, run_deploy_script

FLEX_CONFIG = '[model]\ntier = "flex"\n'


def test_flex_deployment_passes_tier_and_extends_task_timeout(tmp_path):
    plan = Plan(tmp_path, config=FLEX_CONFIG + 'location = "global"')
    command = plan.get_command("run jobs deploy")
    assert command["task-timeout"] == "7200s"
    variables = json.loads(Path(command["env-vars-file"]).read_text())
    assert json.loads(variables["VEILLE_MODEL"])["tier"] == "flex"


def test_flex_deployment_in_eu_fails_before_any_command(tmp_path):
    result = run_deploy_script(tmp_path, "--dry-run", config=FLEX_CONFIG)
    assert result.returncode != 0
    assert 'flex tier only in the location "global", not in "eu"' in result.stderr
    assert result.stdout == ""
