"""A link may name an instance template by its numeric ID, which only the project's list of templates can resolve."""

from collections.abc import Iterable

from driftd.catalog.compute.instances import TEMPLATES
from driftd.model.reads import ListAll
from driftd.model.refs import Ref
from driftd.model.resources import Resource


def aliases(template: Resource) -> set[Ref]:
    """Return the links to a template by name and by numeric ID."""
    ref = template.ref
    return {ref, Ref.of(ref.project, ref.scope, ref.collection, template.numeric_id or ref.name)}


def id_lists(resources: Iterable[Resource]) -> set[ListAll]:
    """Return the lists that turn these resources' numeric template links into names."""
    templates = (template for resource in resources for template in resource.templates)
    return {ListAll(template.project, TEMPLATES.name) for template in templates if template.name.isdigit()}
