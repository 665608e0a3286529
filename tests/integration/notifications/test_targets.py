"""Notifications, sent by the real Apprise to HTTP and SMTP servers on the loopback address."""

import io
import json
import logging
import socket

import pytest
from msgspec import structs

from functions.handlers.notification import handle_notification_event
from functions.notifications import targets
from functions.notifications.outcome import build_late_outcome, build_outcome
from functions.reporting.html.page import render_page
from shared.domain.errors import UsageError
from shared.domain.events import NotificationRequested
from shared.domain.hashing import compute_hash
from shared.domain.records import Day, PendingNotification
from shared.domain.report import MissingSource, SkippedFile
from shared.platforms.embedded.platform import EmbeddedPlatform
from shared.settings.root import Settings, load_settings
from tests.support.reports import DATE, make_report_with_alerts

LINK = "https://storage.example/my_bucket/reports/2027-03-01/report.html"
BOTH_ROLES = ["readers", "operators"]
CHATS = {
    "slack": "https://hooks.slack.com/services/T0SECRET0/B0SECRET0/SECRET",
    "teams": "workflows://127.0.0.1/SECRET/SECRET",
    "discord": "discord://1234567890/SECRET",
    "google chat": "gchat://space/SECRET/SECRET",
    "mattermost": "mmost://127.0.0.1/SECRET",
    "webhook": "json://127.0.0.1/SECRET",
}


@pytest.fixture
def log(caplog):
    """Capture only the root logger; `caplog` would also capture non-propagating loggers."""
    caplog.set_level(logging.DEBUG)
    logging.root.addHandler(handler := logging.StreamHandler(io.StringIO()))
    yield handler.stream
    logging.root.removeHandler(handler)


def make_target(url, language="en"):
    (target,), _ = targets.list_targets(Settings(language=language, notify={"readers": url}))
    return target


def get_payload_text(post):
    """Return the payload as JSON text, without the backslash escapes that a chat removes."""
    return json.dumps(post, ensure_ascii=False).replace("\\\\", "")


@pytest.mark.parametrize("chat", CHATS)
def test_chat_message_has_headline_alerts_and_link(chat, webhook_server):
    outcome = build_outcome(make_report_with_alerts(), LINK)
    assert make_target(CHATS[chat]).send(outcome, lambda: b"the page")
    (post,) = webhook_server.posts
    for part in (outcome.headline, *outcome.alerts, LINK, outcome.id):
        assert part in get_payload_text(post)
    assert "parcel" not in get_payload_text(post)


def test_webhook_payload_has_deduplication_id(webhook_server):
    assert make_target(CHATS["webhook"]).send(build_late_outcome(DATE, 2, "en"), None)
    (post,) = webhook_server.posts
    assert post["id"] == f"{DATE}-2-late"
    assert post["date"] == DATE
    assert post["status"] == "late"


@pytest.mark.parametrize("chat", CHATS)
def test_chat_message_escapes_mentions_and_markup(chat, webhook_server):
    markups = ["<!channel>", "@everyone", "<at>", "[a](b)", "*bold*", "_slant_", "`x`", "~town"]
    name = " ".join(markups)
    report = structs.replace(
        make_report_with_alerts(),
        missing_sources=(MissingSource(name, DATE),),
        skipped=(SkippedFile(name, "type"),),
    )
    failed = structs.replace(report, status="failed", error=f"{name}\n# Title\x1b[2J")
    for item in (report, failed):
        assert make_target(CHATS[chat]).send(build_outcome(item, LINK), None)
    text = get_payload_text(webhook_server.posts)
    assert [markup for markup in (*markups, "\\n# Title", "\\u001b") if markup in text] == []
    assert text.count("everyone") >= 4


def test_truncated_chat_message_keeps_link(webhook_server):
    skipped = tuple(SkippedFile(f"scan number {number}.pdf", "type") for number in range(500))
    outcome = build_outcome(structs.replace(make_report_with_alerts(), skipped=skipped), LINK)
    assert make_target(CHATS["discord"]).send(outcome, None)
    (post,) = webhook_server.posts
    assert len(post["content"]) <= 2000
    listed_count = post["content"].count("Skipped")
    assert f"And {500 - listed_count} more.\n{LINK}" in get_payload_text(post).replace("\\n", "\n")


def test_email_attaches_report(mailbox):
    report = make_report_with_alerts("fr")
    page, outcome = render_page(report).encode(), build_outcome(report, LINK)
    assert make_target(mailbox.url, "fr").send(outcome, lambda: page)
    (mail,) = mailbox
    assert mail["Subject"].split() == f"Veille, {outcome.headline}".split()
    body = mail.get_body(("plain",)).get_content()
    assert outcome.alerts[0] in body
    assert LINK not in body
    (attachment,) = mail.iter_attachments()
    assert attachment.get_filename() == f"veille-{DATE}.html"
    assert attachment.get_content_type() == "text/html"
    assert attachment.get_payload(decode=True) == page


def test_email_has_verbatim_error_as_plain_text(mailbox):
    error = "<b>_a_.csv</b>: unreadable; run `veille replay`"
    outcome = build_outcome(
        structs.replace(make_report_with_alerts(), status="failed", error=error), None
    )
    assert make_target(mailbox.url).send(outcome, None)
    (mail,) = mailbox
    assert [part.get_content_type() for part in mail.walk()] == ["text/plain"]
    assert error in mail.get_content()


@pytest.mark.parametrize(
    "failure_mode", ["http_403", "timeout", "port_closed", "unknown_scheme", "malformed"]
)
def test_failed_delivery_logs_target_name_without_url(
    failure_mode, webhook_server, log, monkeypatch
):
    webhook_server.status = 403
    if failure_mode == "timeout":
        monkeypatch.setattr(targets, "SEND_TIMEOUT_SECONDS", 0.2)
        webhook_server.may_respond.clear()
    with socket.socket() as closed_socket:
        closed_socket.bind(("127.0.0.1", 0))
        url = {
            "port_closed": f"mailto://me:SECRET@127.0.0.1:{closed_socket.getsockname()[1]}"
            "?to=a@example.com&from=veille@example.com",
            "unknown_scheme": "slak://SECRET/SECRET",
            "malformed": "SECRET",
        }.get(failure_mode, CHATS["slack"])
        failing_target = make_target(url)
        assert not failing_target.send(build_late_outcome(DATE, 1, "en"), None)
    assert "readers[0]" in log.getvalue()
    assert ("HTTP 403" in log.getvalue()) == (failure_mode == "http_403")
    assert bool(failing_target.get_url_error()) == (failure_mode in ("unknown_scheme", "malformed"))
    assert (
        "SECRET"
        not in f"{log.getvalue()} {failing_target} "
        f"{failing_target.name} {failing_target.get_url_error()}".upper()
    )


@pytest.mark.parametrize(
    ("configured_roles", "status", "alerts", "notify_recipients", "expected_roles"),
    [
        (BOTH_ROLES, "ok", (), True, ["readers"]),
        (BOTH_ROLES, "ok", ("a source is missing",), True, BOTH_ROLES),
        (BOTH_ROLES, "empty", (), True, BOTH_ROLES),
        (BOTH_ROLES, "failed", (), True, ["operators"]),
        (BOTH_ROLES, "late", (), True, ["operators"]),
        (BOTH_ROLES, "ok", ("history is being relabelled",), False, []),
        (BOTH_ROLES, "failed", (), False, ["operators"]),
        (["readers"], "failed", (), True, ["readers"]),
        (["operators"], "ok", (), True, ["operators"]),
    ],
)
def test_select_targets_routes_by_status(
    configured_roles, status, alerts, notify_recipients, expected_roles
):
    settings = Settings(notify={role: role for role in configured_roles})  # The URL is the role.
    outcome = structs.replace(build_late_outcome(DATE, 1, "en"), status=status, alerts=alerts)
    selected = targets.select_targets(settings, outcome, notify_recipients=notify_recipients)
    assert [target.url for target in selected] == expected_roles


@pytest.mark.parametrize(
    ("value", "urls"), [("a,b", ["a,b"]), ('["a", "b"]', ["a", "b"]), ("", [])]
)
def test_list_targets_reads_url_or_list_from_environment(value, urls, monkeypatch):
    monkeypatch.setenv("VEILLE_NOTIFY__READERS", value)
    assert [item.url for item in targets.list_targets(Settings())[0]] == urls


def test_load_settings_rejects_invalid_url_list_without_echoing_it(monkeypatch):
    monkeypatch.setenv("VEILLE_NOTIFY__READERS", "[slack://SECRET]")
    with pytest.raises(UsageError, match=r"notify\.readers: .*JSON") as error_info:
        load_settings()
    assert "SECRET" not in str(error_info.value)


def create_pending_notification(home, url, delivered_ids=()):
    platform = EmbeddedPlatform(Settings(home=home, notify={"readers": url}))
    notification = PendingNotification(
        status="late", revision=1, delivered_target_ids=delivered_ids
    )
    platform.state_store.commit(Day(id=DATE, notifications=(notification,)))
    return platform


def attempt_delivery(platform):
    """Make the pending notification due, deliver it, and return the updated day."""
    day = platform.state_store.get(Day, DATE)
    platform.state_store.commit(
        day.copy_with(notifications=(structs.replace(day.notifications[0], next_attempt_at=0),))
    )
    handle_notification_event(NotificationRequested(date=DATE), platform)
    return platform.state_store.get(Day, DATE)


@pytest.mark.parametrize(
    "recipients",
    [
        "to=a@example.com,gone@example.com,b@example.com",
        "to=a@example.com,b@example.com&cc=gone@example.com",
        "to=gone@example.com&cc=a@example.com&bcc=b@example.com",
    ],
)
def test_notification_retries_only_rejected_address(recipients, mailbox, tmp_path):
    url = mailbox.url.replace("to=team@example.com", recipients)
    platform = create_pending_notification(tmp_path, url)
    mailbox.rejected_addresses.add("gone@example.com")
    for _ in range(2):
        assert attempt_delivery(platform).failed_targets == ("readers[0] (mailto)",)
    assert sorted(mailbox.recipients) == ["a@example.com", "b@example.com"]

    mailbox.rejected_addresses.clear()
    assert attempt_delivery(platform).notifications == ()
    assert mailbox.recipients[2:] == ["gone@example.com"]


def test_email_shows_cc_and_hides_bcc(mailbox):
    url = f"{mailbox.url}&cc=copy@example.com&bcc=hidden@example.com"
    assert make_target(url).send(build_late_outcome(DATE, 1, "en"), None)
    assert mailbox[0]["Cc"] == "copy@example.com"
    assert "hidden@" not in mailbox[0].as_string() + mailbox[1].as_string()


def test_notification_skips_target_delivered_in_format_1(mailbox, tmp_path):
    url = f"{mailbox.url},b@example.com"
    platform = create_pending_notification(tmp_path, url, delivered_ids=(compute_hash(url),))
    assert attempt_delivery(platform).notifications == ()
    assert mailbox.recipients == []
