"""Find the credentials for Google's APIs."""

import google.auth
from google.auth import impersonated_credentials
from google.auth.credentials import AnonymousCredentials, Credentials

from driftd.config.schema import Compute

_SCOPES = ["https://www.googleapis.com/auth/cloud-platform"]


def find_credentials(settings: Compute) -> Credentials:
    """Application Default Credentials. A token must not travel in the clear, so ``http://`` gets none."""
    if settings.endpoint and settings.endpoint.startswith("http://"):
        return AnonymousCredentials()
    credentials: Credentials = google.auth.default(scopes=_SCOPES, quota_project_id=settings.quota_project)[0]
    if settings.impersonate_service_account is None:
        return credentials
    return impersonated_credentials.Credentials(
        source_credentials=credentials,
        target_principal=settings.impersonate_service_account,
        target_scopes=_SCOPES,
        quota_project_id=settings.quota_project,
    )
