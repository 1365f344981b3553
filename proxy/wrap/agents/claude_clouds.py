"""Where Claude Code reaches Bedrock and Vertex. `variables` are as it will find them."""

from ..plan import Plan, Unsupervised

# With any of these, one base URL would not stand for all the hosts that it calls.
_OTHER_AWS_HOSTS = ("AWS_ENDPOINT_URL", "AWS_USE_", "ANTHROPIC_SMALL_FAST_MODEL_AWS_REGION")
_VERTEX_HOSTS = {"global": "aiplatform", "us": "aiplatform.us.rep", "eu": "aiplatform.eu.rep"}


def bedrock(plan: Plan, variables: dict[str, str]) -> str:
    config = plan.path("AWS_CONFIG_FILE", plan.home / ".aws/config")
    has_endpoint = config.is_file() and b"endpoint" in config.read_bytes()
    region = variables.get("AWS_REGION")
    if not region or has_endpoint or any(name.startswith(_OTHER_AWS_HOSTS) for name in variables):
        raise Unsupervised("Bedrock's host cannot be told; set ANTHROPIC_BEDROCK_BASE_URL")
    return f"https://bedrock-runtime.{region}.amazonaws.com"


def vertex(variables: dict[str, str]) -> str:
    region = variables.get("CLOUD_ML_REGION", "")
    regions = {value for name, value in variables.items() if name.startswith("VERTEX_REGION_")}
    if not region or regions - {region}:
        raise Unsupervised("Vertex's host depends on the model; set CLOUD_ML_REGION alone")
    return f"https://{_VERTEX_HOSTS.get(region, f'{region}-aiplatform')}.googleapis.com/v1"
