"""Tell the grants that Google makes by itself from those that a person made.

Anyone can name a service account `service-NUMBER` in a project of their own, and anyone can give a real agent another
role. So the number, the domain and the role must all be right.
"""

import re

from driftd.catalog.grants import Grant

_AGENT = re.compile(
    r"serviceAccount:service-(?:org-|folder-)?(\d+)@(?:gcp-sa-[a-z0-9-]+|cloud-filer|cloud-memcache-sa|cloud-redis"
    r"|cloud-ml\.google\.com|cloud-tpu|cloudcomposer-accounts|compute-system|container-analysis|container-engine-robot"
    r"|containerregistry|dataflow-service-producer-prod|dataproc-accounts|dlp-api|firebase-rules|gcf-admin-robot"
    r"|serverless-robot-prod|service-networking|sourcerepo-service-accounts)\.iam\.gserviceaccount\.com"
)
_AGENT_ROLE = re.compile(r"roles/(?:[\w.]+[sS]erviceAgent|firebaserules\.system)")
_OLDER_AGENTS = re.compile(
    r"roles/editor/serviceAccount:(?:(\d+)@cloudservices|service-(\d+)@containerregistry\.iam)\.gserviceaccount\.com"
    r"|roles/compute\.instanceGroupManagerServiceAgent/serviceAccount:(\d+)@cloudservices\.gserviceaccount\.com"
    r"|roles/cloudbuild\.builds\.builder/serviceAccount:(\d+)@cloudbuild\.gserviceaccount\.com"
)
_DEFAULT_ACCOUNT = re.compile(r"roles/editor/serviceAccount:(\d+)-compute@developer\.gserviceaccount\.com")


def agent_number(grant: Grant) -> str | None:
    """Return the number of the project, folder or organisation on which Google gives this role to this agent."""
    if (agent := _AGENT.fullmatch(grant.member)) and _AGENT_ROLE.fullmatch(grant.role):
        return None if grant.condition else agent[1]
    return _number(_OLDER_AGENTS, grant)


def default_account_number(grant: Grant) -> str | None:
    """Return the number of the project in which Compute's default account starts with this role."""
    return _number(_DEFAULT_ACCOUNT, grant)


def _number(pattern: re.Pattern[str], grant: Grant) -> str | None:
    match = pattern.fullmatch(grant.key)
    return next(filter(None, match.groups())) if match else None
