"""The backend, which moto discards and rebuilds around each mock."""

from moto.core.base_backend import BackendDict, BaseBackend
from moto.core.models import DEFAULT_ACCOUNT_ID

from ..marketplace import Marketplace
from .messaging import deliver

_REGION = "us-east-1"


class MTurkBackend(BaseBackend):
    def __init__(self, region_name: str, account_id: str) -> None:
        super().__init__(region_name, account_id)
        self.marketplace = Marketplace(deliver=deliver)


mturk_backends = BackendDict(
    MTurkBackend, "mturk", use_boto3_regions=False, additional_regions=[_REGION]
)


def marketplace() -> Marketplace:
    """The marketplace that boto3 reaches in the current mock."""
    backend: MTurkBackend = mturk_backends[DEFAULT_ACCOUNT_ID][_REGION]
    return backend.marketplace
