"""Make up a state, and the body that the API has for it, in which any one field has a value.

The bodies rest on the paths that the provider was seen to read and on the simulator's schemas, not on `revert`.
"""

import json
from functools import cache, cached_property
from importlib.resources import files

from driftd.catalog.index import Fact, facts_of
from driftd.catalog.registry import TERRAFORM_TYPES
from driftd.catalog.revert.classes import ALLOWED, Class
from driftd.catalog.tree import Leaf, Node, walk
from driftd.model.refs import Ref
from driftd.sim.compute.links import LINKS, OWN_LINKS
from driftd.sim.compute.paths import ROOT, Target
from driftd.sim.compute.shapes import method_of

SCHEMAS = json.loads(files("driftd.sim.compute").joinpath("requests.json").read_text())["schemas"]
TYPES = json.loads(files("driftd.catalog").joinpath("data/schemas.json").read_text())
BLOCKS = ("block", "list", "set")
_ZERO = {"text": "", "number": 0, "flag": False, "map": {}}
_SCOPES = {"global": "global", "regions": "regions/r1", "zones": "zones/r1-a"}
_ONLY_IN_OTHER_SCOPE = {
    "google_compute_security_policy": ["rules"],
    "google_compute_region_security_policy": ["rule"],
    "google_compute_region_backend_service": ["edge_security_policy"],
}


def link(collection, name="base", scope="global"):
    return f"{ROOT}projects/p/{scope}/{collection}/{name}"


_NETWORK = {"network": link("networks")}
_LAYER_4 = [{"ip_protocol": "tcp"}]
_POLICY_RULE = {"priority": 7, "action": "deny", "direction": "INGRESS"}
_ARMOR_RULE = {"priority": 7, "action": "deny(403)", "match": [{"expr": [{"expression": "true"}]}]}
_LAST_RULE = _ARMOR_RULE | {"priority": 2**31 - 1}
_POLICY = {"rule": [_POLICY_RULE | {"match": [{"layer4_config": _LAYER_4}]}]}
_RULE = _POLICY_RULE | {"match": [{"layer4_configs": _LAYER_4}]}
_CADENCE = {"check_interval_sec": 50, "timeout_sec": 1}
_LEAST = {
    "firewalls": _NETWORK | {"allow": [{"protocol": "tcp"}], "source_ranges": ["10.9.0.0/16"]},
    "firewallPolicies": _POLICY,
    "networkFirewallPolicies": _POLICY,
    "firewallPolicyRules": _RULE,
    "networkFirewallPolicyRules": _RULE,
    "securityPolicies": {"rule": [_ARMOR_RULE, _LAST_RULE], "rules": [_ARMOR_RULE, _LAST_RULE]},
    "securityPolicyRules": _ARMOR_RULE,
    "backendServices": {"protocol": "HTTP", "backend": [{"group": link("instanceGroups"), "capacity_scaler": 1}]},
    "healthChecks": _CADENCE | {"tcp_health_check": [{"port": 80}]},
    "httpHealthChecks": _CADENCE,
    "httpsHealthChecks": _CADENCE,
    "autoscalers": {"autoscaling_policy": [{"min_replicas": 1, "max_replicas": 9}]},
    "routerNats": {"nat_ip_allocate_option": "AUTO_ONLY"},
}
"""What a resource of each kind has before any field is tried."""


class Sample:
    """The states and bodies of one Terraform type. A sparse state has only the attributes that are set."""

    def __init__(self, type_name):
        self.kind, scope = TERRAFORM_TYPES[type_name]
        self.absent, self.required = (set(TYPES[type_name][key]) for key in ("absent", "required"))
        self.absent.update(_ONLY_IN_OTHER_SCOPE.get(type_name, ()))
        self.facts = {path: fact for path, fact in facts_of(self.kind.name).items() if not self._is_absent(path)}
        if self.kind.name == "subnetworks":
            self.facts["log_config.metadata_fields"] = Fact("texts", "logConfig.metadataFields")
        collection = (self.kind.parent or self.kind).collection
        place = f"projects/p/{_SCOPES[scope.type]}" if scope.type in _SCOPES else "locations/global"
        self.whole = self.ref = Ref(f"{place}/{collection}/{'it' if scope.type in _SCOPES else 123}")
        self.schema = method_of("POST", Target.parse(f"{place}/{collection}")).schema
        self.links = LINKS.union(OWN_LINKS.get(collection, ()))
        self.least = {key: value for key, value in _LEAST.get(self.kind.name, {}).items() if key in self.facts}
        if self.kind.parent:
            self.ref = self.whole.part(self.kind.collection, str(self.least.get("priority", "it")))
            (self.schema,) = SCHEMAS[self.schema][self.kind.collection]
        self.children = cache(lambda above: [path for path in self.facts if path.rpartition(".")[0] == above])

    def _is_absent(self, path):
        return any(step in self.absent for step in paths_to(path))

    @cached_property
    def fields(self):
        """The paths in the closing and ordinary classes."""
        verdicts = ALLOWED[self.kind.name].verdicts()
        compared = (path for path, node in walk(self.kind.attributes) if isinstance(node, Node) and path in self.facts)
        nearest = {path: [verdicts[each] for each in paths_to(path) if each in verdicts] for path in compared}
        return dict.fromkeys(path for path, found in nearest.items() if found and found[-1].class_ is not Class.NEVER)

    @cached_property
    def defaults(self):
        """What each field means when it is not set, where that is not empty."""
        return {path: node.empty for path, node in walk(self.kind.attributes) if isinstance(node, Leaf) and node.empty}

    @cached_property
    def api_defaults(self):
        known = ((self.facts[path].api, value) for path, value in self.defaults.items() if path in self.facts)
        return {(api.rpartition(".")[2], str(value)) for api, value in known if api}

    def value(self, path, number):
        """The first or second value of a field. A block gets a value for each of its own scalars."""
        fact, name = self.facts[path], path.rpartition(".")[2]
        if path in ("allow", "deny"):
            return [{"protocol": "tcp", "ports": [f"8{number}"]}]
        if fact.type in BLOCKS:
            inner = [each for each in self.children(path) if each in self.fields]
            scalars = [each for each in inner if self.facts[each].type not in BLOCKS] or inner[:1]
            return [{each.rpartition(".")[2]: self.value(each, number) for each in scalars}]
        if fact.type == "flag":
            return (not fact.default) == (number == 0)
        shape, key = self._shape(path), fact.api.rpartition(".")[2].rstrip("[]")
        if isinstance(shape, dict):
            choices = sorted(shape["enum"], key=lambda each: each == self.defaults.get(path))
            value = choices[number % len(choices)]
        elif shape in ("integer", "number") or fact.type == "number":
            value = 0.25 * (number + 1) if shape == "number" else 11 + number
            value = value if fact.type == "number" else str(value)
        elif key in self.links or path.endswith("subnetwork.name"):
            value = link("healthChecks" if key == "healthChecks" else "things", f"v{number}")
        elif name.endswith("_ranges"):
            value = f"10.{number}.0.0/16"
        else:
            value = f"8{number}" if name == "ports" else f"v{number}"
        return [value] if fact.type == "texts" else value

    def _shape(self, path):
        shape = self.schema
        for key in self.facts[path].api.split("."):
            shape = "string" if key == "{key}" else SCHEMAS[shape][key.rstrip("[]{}")]
            shape = shape[0] if isinstance(shape, list) else shape["values"] if key.endswith("{}") else shape
        return shape

    def with_value(self, sparse, path, value, above=""):
        """A sparse state with a value at a path, or without one if it is None.

        A block is added to those that are there. The field's own block has all its scalars, which must then survive.
        """
        name, _, rest = path.partition(".")
        if rest:
            first, *others = sparse.get(name) or [self._required(above + name)]
            if "." not in rest:
                first = self.value(above + name, 0)[0] | first
            value = [self.with_value(first, rest, value, f"{above}{name}."), *others]
        elif name in sparse and self.facts[above + name].type in BLOCKS and value:
            is_single = self.facts[above + name].type == "block"
            value = [sparse[name][0] | value[0]] if is_single else sorted([*sparse[name], *value], key=_priority)
        return {key: each for key, each in (sparse | {name: value}).items() if each is not None}

    def _required(self, block):
        needed = (each for each in self.children(block) if each in self.required and each in self.fields)
        return {each.rpartition(".")[2]: self.value(each, 0) for each in needed}

    def state(self, sparse, above=""):
        """The attributes as the provider writes them, with a default or a zero for each that is not set."""
        state = {}
        for path in self.children(above):
            fact, name = self.facts[path], path.rpartition(".")[2]
            state[name] = sparse.get(name, self._default(path) or _ZERO.get(fact.type, []))
            if fact.type in BLOCKS:
                state[name] = [self.state(entry, path) for entry in state[name]]
        return state if above or "name" not in state else state | {"name": self.ref.name}

    def _default(self, path):
        """The provider fills in a number for which 0 is a value of its own."""
        return self.facts[path].default or (
            path in ("priority", "log_config.flow_sampling") and self.defaults.get(path)
        )

    def body(self, sparse):
        entry = self._entry(sparse, "")
        if self.kind.name in ("firewalls", "subnetworks") and "log_config" in sparse:
            entry["logConfig"] = entry.get("logConfig", {}) | {"enable": True}
        for key in [key for key in entry if key.endswith("HealthCheck")]:
            entry["type"] = key.removesuffix("HealthCheck").upper().replace("TLS", "_WITH_TLS")
        if self.kind.name == "routerNats":
            return {"nats": [{"name": "other"}, entry | {"name": "it"}]}
        return {"rules": [entry | {"priority": 7}, {"priority": 99, "action": "allow"}]} if self.kind.parent else entry

    def _entry(self, sparse, above):
        entry, prefix = {}, self.facts[above].api if above else ""
        for path in self.children(above):
            fact = self.facts[path]
            if (value := sparse.get(path.rpartition(".")[2], fact.default)) is None or not fact.api:
                continue
            if fact.type in BLOCKS:
                value = [self._entry(each, path) for each in value]
                if fact.api.endswith("{}"):
                    value = {each.pop("{key}", "base"): each for each in value}
                elif not fact.api.endswith("[]"):
                    (value,) = value
            *steps, last = [
                step.rstrip("[]").replace("{}", "") for step in fact.api.removeprefix(prefix).strip(".").split(".")
            ]
            holder = entry
            for step in steps:
                holder = holder.setdefault(step, {})
            holder.update({last: value} if last else value)
        return entry


def _priority(entry):
    return entry.get("priority", 0)


def paths_to(path):
    steps = path.split(".")
    return [".".join(steps[:end]) for end in range(1, len(steps) + 1)]
