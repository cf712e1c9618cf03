"""What a request asks for that changes its price. The reply may not say whether it was granted."""

from agents_devtools_protocol.values import Object, as_object

# Each member of a request, with its attribute and the key to read if it is an object.
TERM_MEMBERS = {
    "service_tier": ("requested_service_tier", "type"),
    "serviceTier": ("requested_service_tier", "type"),
    "speed": ("requested_speed", ""),
    "performanceConfig": ("requested_speed", "latency"),
    "prompt_cache_options": ("requested_cache_ttl", "ttl"),
}
# The body of Bedrock's `/invoke` is the model's own, so these are headers there.
TERM_HEADERS = {
    "x-amzn-bedrock-service-tier": "requested_service_tier",
    "x-amzn-bedrock-performanceconfig-latency": "requested_speed",
}


def requested_terms(members: Object) -> Object:
    attributes = {}
    for member in TERM_MEMBERS.keys() & members.keys():
        (attribute, key), value = TERM_MEMBERS[member], members[member]
        if isinstance(value := as_object(value).get(key, value), str):
            attributes[attribute] = value[:40]
    return attributes
