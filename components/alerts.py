"""Telling a webhook about a failure or a refusal."""

import http.client
import json
import os
import urllib.request

from fancycle.components.record import RunRecord
from fancycle.core.config.alerts import AlertsConfig
from fancycle.core.progress import say

WEBHOOK_VARIABLE = "FANCYCLE_ALERTS_WEBHOOK"
_TIMEOUT_SECONDS = 10


def alert(settings: AlertsConfig, record: RunRecord) -> None:
    """Post JSON whose `text` suits a chat webhook. A broken webhook does not fail the run."""
    secret = settings.webhook
    url = secret.get_secret_value() if secret else os.environ.get(WEBHOOK_VARIABLE)
    if not url:
        return
    subject = f"{record.model or 'A/B report'} for {record.date or 'the newest day'}"
    body = {
        "text": _as_chat_text(f"fancycle: {subject}: {record.outcome}. {record.message}"),
        "step": record.failure and record.failure.step,
        **record.model_dump(mode="json", include={"id", "model", "date", "outcome", "message"}),
    }
    try:
        request = urllib.request.Request(
            url, json.dumps(body).encode(), {"Content-Type": "application/json"}
        )
        urllib.request.urlopen(request, timeout=_TIMEOUT_SECONDS).close()
    except (OSError, ValueError, http.client.HTTPException) as error:
        # Some errors quote the URL, which is a secret.
        cause = error if isinstance(error, OSError) else type(error).__name__
        say(f"Warning: the alert was not delivered ({cause}). Check alerts.webhook.")


def _as_chat_text(text: str) -> str:
    """Messages quote the log's values, and Slack reads <...> as a link or a mention."""
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
