"""The outlets that a subscription may have."""

from collections.abc import Callable

from broker.stream.outlets.outlet import Outlet, Target
from broker.stream.outlets.settings import OutletSettings
from broker.stream.outlets.topic import Topic
from broker.stream.outlets.webhook import Webhook

OUTLETS: dict[str, Callable[[Target, OutletSettings], Outlet]] = {
    "webhook": Webhook,
    "kafka": Topic,
}
