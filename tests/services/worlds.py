"""Builds worlds and states of the services beside Compute."""

import json

NUMBER = "700000000001"
_PROJECTS = "//cloudresourcemanager.googleapis.com/projects"


def project(name, number=NUMBER):
    body = {"projectId": name, "name": name, "projectNumber": number, "lifecycleState": "ACTIVE"}
    return {f"{_PROJECTS}/{name}": body}


def with_parents(bodies, project_name="probe"):
    """Add the project, and a bare body for each resource that one of these is below."""
    parents = project(project_name)
    for key in bodies:
        host, *steps = key[2:].split("/")
        for end in range(4, len(steps) - 1, 2):
            if steps[end - 2] != "locations":
                path = "/".join(steps[:end])
                is_bare = host.startswith(("container", "dns", "sqladmin"))
                parents[f"//{host}/{path}"] = {"name": steps[end - 1] if is_bare else path}
                if host.startswith("container"):
                    parents[f"//{host}/{path}"]["location"] = steps[3]
    return parents | bodies


def state_of(objects):
    """The text of a state that has these pairs of an address and attributes."""
    resources = [
        {
            "mode": "managed",
            "type": address.partition(".")[0],
            "name": address.partition(".")[2],
            "provider": 'provider["registry.terraform.io/hashicorp/google"]',
            "instances": [{"attributes": attributes}],
        }
        for address, attributes in objects
    ]
    return json.dumps({"version": 4, "lineage": "services", "serial": 1, "resources": resources})
