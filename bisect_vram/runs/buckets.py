"""Withholds the user's credentials for S3, GCS and Azure, so that no version that is tried writes over a bucket."""

from __future__ import annotations

import re
from collections.abc import Mapping

from ..results.result import Measurement

_CREDENTIALS = re.compile(
    r"(AWS|S3|MINIO|OSS)_\w*(KEY|KEY_ID|SECRET|TOKEN|TOKEN_FILE|PASSWORD)|AWS_(DEFAULT_)?PROFILE|AWS_(ROLE|CONTAINER)_\w+"
    r"|GOOGLE_(\w*CREDENTIALS|\w*ACCESS_TOKEN|\w*SERVICE_ACCOUNT\w*|AUTH_TOKEN_FOR_TESTING)|GCS_\w*(TOKEN|KEY|SECRET)"
    r"|CLOUDSDK_AUTH_\w+|FSSPEC_(S3A?|GC?S)(_\w+)?|MC_HOST_\w+"
    r"|AZURE_(STORAGE_\w*(KEY|TOKEN|STRING|SECRET)|CLIENT_SECRET|SAS_TOKEN|FEDERATED_TOKEN_FILE)"
)
#: A path that cannot exist. A client that complains of it names the flag.
_NO_FILE = "/nonexistent/withheld-without--cloud-credentials"
#: Its port is no number, so a client gives up before it connects to anything.
_NO_HOST = "withheld-without--cloud-credentials:none"
_SWITCHES = {
    # Files, which each client otherwise looks for in the home folder.
    **dict.fromkeys(("AWS_SHARED_CREDENTIALS_FILE", "AWS_CONFIG_FILE", "BOTO_CONFIG", "S3CMD_CONFIG"), _NO_FILE),
    **dict.fromkeys(("GOOGLE_APPLICATION_CREDENTIALS", "CLOUDSDK_CONFIG", "FSSPEC_CONFIG_DIR"), _NO_FILE),
    "FSSPEC_GCS_TOKEN": "anon",
    # The metadata service of a cloud's machine, which hands out that machine's credentials.
    "AWS_EC2_METADATA_DISABLED": "true",
    "NO_GCE_CHECK": "true",
    "CLOUDSDK_CORE_CHECK_GCE_METADATA": "false",
    **dict.fromkeys(("GCE_METADATA_HOST", "GCE_METADATA_ROOT", "GCE_METADATA_IP"), _NO_HOST),
}  # fmt: skip
_WANT_OF_THEM = re.compile(
    r"--cloud-credentials|(No|Partial|Default)Credentials?(Error|Providers)|Unable to locate credentials"
    r"|\(AccessDenied\)|ACCESS_DENIED|InvalidAccessKeyId|Anonymous caller|AWS_(SECRET_)?ACCESS_KEY"
    r"|ProfileNotFound|active account selected|AZURE_STORAGE_"
)
_HINT = "Runs have no cloud credentials and upload nothing; --cloud-credentials allows both"


def withheld(variables: Mapping[str, str]) -> dict[str, str]:
    kept = {name: value for name, value in variables.items() if not _CREDENTIALS.fullmatch(name)}
    kept.pop("AWS_CREDENTIAL_FILE", None)  # botocore opens this one without looking whether it exists.
    return kept | _SWITCHES


def name_the_flag(measurement: Measurement) -> None:
    """For a run that failed for want of what was withheld."""
    output = "" if measurement.failed_in == "import" else measurement.log_tail  # A child program complains there.
    if measurement.status == "failed" and _WANT_OF_THEM.search(f"{measurement.reason} {output}"):
        # The hint leads, in the same sentence, because a verdict quotes only the start of a reason.
        measurement.reason = f"{_HINT}: {measurement.reason}"
        measurement.failed_in, measurement.cacheable = None, False  # No other environment would cure it.
