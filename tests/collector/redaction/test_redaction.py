import json
import re
import sys
from functools import cache

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agents_devtools_collector.redaction import credentials
from agents_devtools_collector.redaction.redactor import Redactor
from tests.collector.redaction.printed import (
    BODY,
    PEM,
    PRIVATE_KEYS,
    TOOLS,
    armoured,
    encoded,
    scrambled,
)

# Made up, and put together here so that no scanner takes them for real.
SECRET = "q7" * 20
SHAPES = [
    *(f"{start}{SECRET}" for start in ("sk-", "sk-ant-api03-", "ghp_", "hf_", "xoxb-", "sk_live_")),
    f"AIza{SECRET[:35]}",
    f"eyJ{SECRET}.{SECRET}.{SECRET}",
    "-----BEGIN RSA " + f"PRIVATE KEY-----\n{SECRET}\n-----END RSA " + "PRIVATE KEY-----",
]


def cleaned(payload, redactor=None):
    line = json.dumps({"v": 1, "payload": payload}).encode() + b"\n"
    before, middle, after, _ = (redactor or Redactor()).clean(b"{}\n" + line + b"{}\n").split(b"\n")
    assert before == after == b"{}"
    return json.loads(middle)["payload"]


def test_a_key_inside_a_json_string_goes_and_its_neighbours_stay():
    settings = {"api_key": "made up", "max_tokens": 100, "session_id": SECRET, "author": "Kim"}
    assert json.loads(cleaned({"attribute": json.dumps(settings)})["attribute"]) == settings | {
        "api_key": "[redacted]"
    }
    twice = json.loads(json.loads(cleaned(json.dumps(json.dumps(settings)))))
    assert twice == cleaned(settings) == settings | {"api_key": "[redacted]"}


@pytest.mark.parametrize(
    "payload",
    [
        *(f"The call with\n{shape} failed" for shape in SHAPES),
        {"headers": {"Authorization": [f"Basic {SECRET}"]}},
        {"OPENAI_API_KEY": SECRET},
        {"clientSecret": SECRET},
        {"token": SECRET},
        {"env": [{"name": "DB_PASSWORD", "value": SECRET}]},
        ["psql", "--password", SECRET],
        [["x-api-key", SECRET]],
        f"postgres://shop:{SECRET}@db/orders",
        f"GET /models?key={SECRET}&alt=sse",
        f"401 for headers {{'x-api-key': '{SECRET}'}}",
        f"curl -H 'Authorization: Bearer {SECRET}'",
        f"Client(password='{SECRET}')",
        f"headers:\n  x-api-key: {SECRET}\n",
        f"Ocp-Apim-Subscription-Key: {SECRET}",
        f"Authorization: Basic {SECRET}==",
        f"키는sk-{SECRET}입니다",
        f"password={SECRET}&secret={SECRET} sk-{SECRET},sk-{SECRET}",
        f"Host: a\nCookie: a=b; session={SECRET}",
    ],
    ids=lambda payload: str(payload)[:28],
)
def test_credentials_go(payload):
    result = json.dumps(cleaned(payload))
    assert ("q7q7" in result, "[redacted]" in result) == (False, True)


def test_what_only_looks_like_one_stays():
    harmless = {
        "inputTokens": 5,
        "token": "Hello",
        "next_page_token": SECRET,
        "cache_key": SECRET,
        "schema": {"password": {"type": "string"}},
        "id": f"task-{SECRET}",
        "text": "Your password: forgotten? The secret: patience. See https://example.com/@kim",
        "image": f"data:image/png;base64,{SECRET}/AIza{SECRET}+eyJ{SECRET}/AKIA{SECRET}",
        "big": 2**70,
    }
    assert cleaned(harmless) == harmless


# `@@` stands for the value, which has to go while the rest stays.
MUST_GO = {
    SECRET[:32]: [
        "https://f.example.com/a.pdf?X-Amz-Expires=900&X-Amz-Signature=@@&x-id=GetObject",
        "https://f.example.com/a.pdf?sv=2025-01-05&sp=r&sig=@@",
        "https://f.example.com/a?X-Goog-Signature=@@", "/a?Expires=1&Signature=@@&Key-Pair-Id=K2",
        "AccountName=shop;AccountKey=@@;EndpointSuffix=example.com",
        "Endpoint=sb://a/;SharedAccessKeyName=root;SharedAccessKey=@@",
        "AZURE_OPENAI_KEY=@@", "export SERVICE_TOKEN=@@\n", "MAPS_KEY: @@", "openai_key = '@@'",
        "[default]\naws_secret_access_key = @@\nregion = eu", 'os.environ["SHOP_KEY"] = "@@"',
        "Shop(api_key=@@, retries=2)", "_authToken=@@", "X-Amz-Security-Token: @@",
        "https://hooks.slack.com/services/@@",
    ],
    f"AQ.{SECRET}": ["GEMINI_API_KEY=@@", "api_key = @@"],
    "swordfish": [
        "password = @@", "[db]\npassword = @@\nuser = kim", "DB_PASSWORD=@@ make", "SMTP_PASS=@@",
        "db:\n  password: @@\n  port: 1", "Server=db;User Id=sa;Password=@@;Encrypt=true",
        "Driver={SQL};Uid=sa;Pwd=@@;", "host=db password=@@ dbname=shop", "mysql --password=@@ db",
        "login?user=kim&password=@@&next=1", "<password>@@</password>", 'password: str = "@@"',
        'password := "@@"', "'password' => '@@',", "const password = `@@`;", "redis://:@@@cache",
    ],
    "mysecretpassword": ["docker run -e POSTGRES_PASSWORD=@@ postgres", "  password: @@"],
    "hunter22": ["Log in with password: @@ today", "    password = @@", "app --password @@ -v"],
    "Zq8vT3mKp1Lw": [
        "Command '['tool', '--password', '@@']' failed", "curl -u admin:@@ https://a.example",
        '- name: DB_PASSWORD\n  value: "@@"', '{"name": "DB_PASSWORD", "value": "@@"}',
        '<add key="ApiKey" value="@@"/>', "[('x-api-key', '@@')]", "define('DB_PASSWORD', '@@');",
        "password: >-\n  @@\n", "ENV API_KEY @@", "login kim password @@", "requirepass @@\n",
        "CREATE USER a WITH PASSWORD '@@';", "\x1b[32mpassword\x1b[0m=@@", "secret_key_base: @@",
    ],
    scrambled(43): ['{"kty": "EC", "d": "@@", "x": "' + "Ab3" * 14 + '"}'],
    "p@ssw0rd": ["postgres://app:@@@db/x"],
    "p4$$(Zq8vT3": ["DB_PASSWORD=@@"],
    scrambled(40): ["aws configure set aws_secret_access_key @@"],
    "p&ss,w0rd)x": ["password = @@\n"],
    "Sw0rdfish!": ["password = @@", "DB_PASSWORD=@@", "password: @@"],
    "sunshine": [
        "  password: @@  # prod", "spring.datasource.password=@@", "DB_PASSWORD_PROD=@@",
        "machine api.example.com login bob password @@",
        "machine example.com\n  login bob\n  password @@\n", "default login bob password @@",
        "db.example.com:5432:shop:bob:@@\n", "*:*:*:postgres:@@", "[pypi]\npassword = @@",
        "https://bob:@@@git.example.com", "bob:@@@tcp(db:3306)/shop",
        "mysql -uroot -p@@ shop", "mysqldump -h db -u root -p'@@' shop", "sshpass -p @@ ssh db",
        "mysql -h db \\\n  -p@@ shop", "sshpass -p '@@' scp a b:", "curl -s -u bob:@@ https://a",
        "curl --user 'bob:@@' https://a", "docker login -u bob -p @@ registry.example.com",
        "redis-cli -h db -a @@ ping", "mongosh -u bob -p @@", "sqlcmd -S db -U sa -P @@",
        "htpasswd -b .htpasswd bob @@", "htpasswd -nb bob @@", "unzip -P @@ a.zip", 'psk = "@@"',
        "define( 'DB_PASSWORD', '@@' );",
        "ldapsearch -x -w @@ -b dc=a", "app -v --password @@ run", "keytool -storepass @@ -list",
        "echo @@ | docker login -u bob --password-stdin", "openssl rsa -passin pass:@@ -in a",
        "['mysql', '-u', 'root', '-p@@']", '["sshpass", "-p", "@@", "ssh"]',
        '["redis-cli", "-a", "@@"]', "['curl', '-u', 'bob:@@']",
        'requests.get(url, auth=("admin", "@@"))', "HTTPBasicAuth(user, '@@')",
        'smtp.login("bob@example.com", "@@")', 'source.setPassword("@@");',
        "CREATE USER 'bob'@'%' IDENTIFIED BY '@@';", "ALTER USER bob IDENTIFIED BY @@;",
        "create role bob with login password '@@';", "SET PASSWORD = PASSWORD('@@');",
        "CREATE LOGIN bob WITH PASSWORD = N'@@'", "<server>\n  <password>@@</password>\n",
        '<entry key="db.password">@@</entry>', "<Password><![CDATA[@@]]></Password>",
        "<name>db.password</name>\n<value>@@</value>", '<add key="ClearTextPassword" value="@@"/>',
        "smbclient //a/b -U bob%@@", "create user bob identified by '@@'", "[db]\n\tpassword = @@",
        "SET PASSWORD FOR bob = '@@';", 'getConnection(url, "bob", "@@")', '[["x-api-key", "@@"]]',
        "echo 'root:@@' | chpasswd", 'machine localhost password "@@"',
        "- name: API_KEY\n  value: @@", '[["Authorization", "Token @@"]]',
    ],
    encoded("bob:sunshine1"): [
        '{"auths": {"registry.example.com": {"auth": "@@"}}}', "//registry.example.com/:_auth=@@",
        '[["Authorization","Basic @@"]]', "(b'authorization', b'Basic @@')", "sent Basic @@ to it",
        "apiVersion: v1\ndata:\n  url: @@\nkind: Secret\nmetadata:\n  name: shop",
    ],
    encoded(scrambled(4000)): ["    client-key-data: @@\n", "    token: @@"],
    f"session={SECRET}; theme=dark": ["Cookie: @@\nHost: a", "curl -H 'Cookie: @@' -v"],
}  # fmt: skip
MUST_STAY = [
    "def connect(host, password=None, api_key: str | None = None, token: str = ''):",
    'client = Shop(api_key=os.environ["SHOP_KEY"], retries=2)', 'api_key=os.getenv("K")',
    "login(user=user, password=password)", "Client(\n    api_key=key,\n    secret=value\n)",
    'name = input("Password: ")\nprint("Welcome")', 'print("secret=" + value + ";")',
    "const auth = { password: form?.password };", "  apiKey: process.env.OPENAI_API_KEY,",
    "API_KEY=${{ secrets.SHOP_KEY }}", "API_KEY=$SHOP_KEY", 'export TOKEN="$(cat token)"',
    "OPENAI_API_KEY=your-api-key-here", "OPENAI_API_KEY=sk-...", "PASSWORD=<password>", "SECRET=",
    "MAX_TOKENS=100", "PWD=/home/kim/shop", "SECRET_KEY = config('SECRET_KEY')",
    '{"jsonwebtoken": "^9.0.2", "js-cookie": "^3.0.5", "cookie": "1.0.2"}',
    "class Login:\n    password: str\n    api_key: SecretStr\n    secret: Optional[str] = None",
    "interface User {\n  password: string;\n  apiKey?: string\n}", "password = new_password",
    "        self.password = value\n", "    password = raw\n", "let password = input;",
    "if password == confirm:", "password = await vault.read()", "password = getpass()",
    "self.api_key = api_key or settings.oauth2_client_key", "password2 = hash(password)",
    'headers = {"Authorization": f"Bearer {token}"}', 'h["Authorization"] = "Bearer " + token',
    'url = f"postgres://{user}:{password}@{host}/db"', "postgres://shop:${DB_PASSWORD}@db",
    "Args:\n    api_key: The key to use.\n", "Error: password: required",
    'api_key = "OPENAI_API_KEY"', "private_key: Ed25519PrivateKey",
    "The last signing-secret change.",
    "private_key = ed25519.Ed25519PrivateKey.generate()",
    f"CACHE_KEY={SECRET}", f"STRIPE_PUBLIC_KEY={SECRET}", f"sorted(rows, key={SECRET})",
    "token = tokenizer_for_llama3_models.encode", "Use --password to give one.",
    "REDIS_KEY=sessions_of_the_shop_v2_eu", "$password = $request->password;",
    {"signature": SECRET}, {"password": "Password"}, {"dependencies": {"js-cookie": "^3.0.5"}},
    {"api_key": "${SHOP_KEY}"}, ["username", "password", "email"], 'form.get("password", "none1")',
    "SET password = :password WHERE id = :id", 'ERRORS = {"password": "Password is required"}',
    'add_argument("--password", "-p")', "docker run -u 1000:1000 app", "chown -u root:wheel x",
    '<input name="password" value={password} />', "password VARCHAR(255) NOT NULL",
    "mysql -u root -p shop", 'mysql -u root -p"$MYSQL_PASSWORD"', "mysql -P3306 --port 1",
    "docker run --name mysql -p 3306:3306 mysql", "docker run --name mongo -p 27017:27017 mongo",
    "mkdir -p build && ssh -p 2222 db", "sshpass -e ssh -p 2222 db", "curl -u $USER:$PASS a",
    "docker login -u bob --password-stdin", "auth=(user, password)", 'auth=("api", KEY)',
    "Check the login and password fields.", "Users are identified by 'email' alone.",
    "The machine learning password policy", '<label for="password">Secret</label>',
    'vault.get_password("service")', {"pass": 12, "fail": 0}, {"auth": "oauth2"},
    "Basic authentication", "npm_config_registry hf_hub_download ASIAPACIFIC sk-learn",
    'if pem.startswith("-----BEGIN PRIVATE KEY-----"):\n    return Ed25519PrivateKey',
    armoured("CERTIFICATE"), armoured("PUBLIC KEY"), encoded(armoured("CERTIFICATE")),
    ["Authorization", "Content-Type"], ["mysql", "-p", "shop"],
    "kind: SecretStore\ndata:\n  a: true",
]  # fmt: skip


@pytest.mark.parametrize(
    ("text", "value"), [(text, value) for value, texts in MUST_GO.items() for text in texts]
)
def test_the_value_goes_and_the_rest_stays(text, value):
    assert cleaned(text.replace("@@", value, 1)) == text.replace("@@", "[redacted]", 1)


@pytest.mark.parametrize("payload", MUST_STAY, ids=str)
def test_what_names_a_credential_and_holds_none_stays(payload):
    assert cleaned(payload) == payload


@pytest.mark.parametrize("tool", TOOLS)
def test_however_a_tool_prints_it_only_the_value_goes(tool):
    printed = TOOLS[tool]
    for value, texts in MUST_GO.items():
        for text in texts:
            expected = printed(text.replace("@@", "[redacted]", 1))
            result = cleaned(printed(text.replace("@@", value, 1)))
            assert uncoloured(result) == uncoloured(expected)
            assert cleaned(result) == result
    for text in MUST_STAY:
        if isinstance(text, str):
            assert cleaned(printed(text)) == printed(text)


def uncoloured(text):
    return re.sub(r"(\x1b|\\u001b)\[[\d;]*[mK]", "", text)


@pytest.mark.parametrize("tool", [*TOOLS, "a list of lines"])
def test_however_a_tool_prints_it_no_line_of_a_private_key_stays(tool):
    printed = TOOLS.get(tool, lambda text: text.splitlines(keepends=True))
    for kind, key in PRIVATE_KEYS.items():
        result = cleaned(printed(f"The file:\n{key}\nThat is all."))
        whole = json.dumps(result).replace("\\", "")
        left = [part for part in re.findall(r"[\w+/]{20,}=*", key) if part[2:14] in whole]
        assert left in ([], ["0F" * 16]), kind
        assert all(words in whole for words in ("The file:", "That is all.")), kind
        assert cleaned(result) == result, kind


STARTS = (
    "sk-proj- sk-or-v1- gsk_ xai- pplx- nvapi- r8_ csk- tvly- lsv2_pt_ npm_ glrt- pypi-AgE hvs. "
    "dop_v1_ shpat_ lin_api_ ntn_ xapp-1- whsec_ GOCSPX- ya29. sha256~ AGE-SECRET-KEY-1 ATATT3 "
    "dckr_pat_ AKCp sntrys_ glsa_ PMAK-"
)
TOKENS = [
    *(start + scrambled(64) for start in STARTS.split()),
    "AKIA" + scrambled(16, "ABCDEFGH234567"),
    "dapi" + scrambled(32, "0123456789abcdef"),
    f"SG.{scrambled(22)}.{scrambled(43)}",
    f"1234567890:AA{scrambled(33)}",
    f"MTE{scrambled(23)}.{scrambled(6)}.{scrambled(38)}",
    *(start + scrambled(32, "0123456789abcdef") for start in ("SK", "key-")),
    "dckr_pat_" + scrambled(27),
    "EAAM" + scrambled(120),
    f"abc8Q~{scrambled(34)}",
    *SHAPES[:-1],
]


@pytest.mark.parametrize("tool", TOOLS)
def test_however_a_tool_prints_it_a_token_goes(tool):
    for token in TOKENS:
        result = cleaned(TOOLS[tool](f"{token}\nUse {token}, or {token}"))
        assert uncoloured(result) == uncoloured(
            TOOLS[tool]("[redacted]\nUse [redacted], or [redacted]")
        )


@pytest.mark.parametrize(
    "command",
    [
        ["mysql", "-uroot", "-p@@"],
        ["sshpass", "-p", "@@", "ssh", "db"],
        ["docker", "login", "-u", "bob", "-p", "@@"],
        ["curl", "-u", "bob:@@", 5],
        ["app", "--password", "@@"],
        {"command": "mysql", "args": ["-uroot", "-p@@"]},
        {"auth": ["bob", "@@"]},
        [["Accept", "*/*"], ["Authorization", "Basic @@"]],
        {"ParameterKey": "DbPassword", "ParameterValue": "@@"},
    ],
    ids=str,
)
def test_an_item_is_judged_by_those_before_it(command):
    text = json.dumps(command)
    result = cleaned(json.loads(text.replace("@@", "sunshine")))
    assert result == json.loads(text.replace("@@", "[redacted]"))


def test_what_stands_between_two_keys_stays():
    between = f"\n{armoured('CERTIFICATE', body=BODY[::-1])}\nnotes\n"
    head, tail = PRIVATE_KEYS["head"], PRIVATE_KEYS["tail"]
    for first, second in ((PEM, PEM), (head, tail)):
        assert cleaned(first + between + second) == f"[redacted]{between}[redacted]"


def test_patterns_of_ones_own():
    assert cleaned({"note": "고객 CUST-123"}, Redactor([r"CUST-\d+"])) == {
        "note": "고객 [redacted]"
    }


FRAGMENTS = st.sampled_from(
    ['"', "\\", "'", ":", "=", " ", "\n", "한", "api_key", "token", "://", "@", *SHAPES]
)
TEXT = st.lists(FRAGMENTS).map("".join)


@pytest.mark.slow
@given(
    st.recursive(TEXT | st.integers(), lambda inner: st.lists(inner) | st.dictionaries(TEXT, inner))
)
@settings(derandomize=True, deadline=None)
def test_a_line_stays_json_of_the_same_shape(payload):
    assert type(cleaned(payload)) is type(payload)


def test_without_the_search_library_the_same_is_found(monkeypatch):
    payload = [*SHAPES, {"password": "x"}, f"token={SECRET}", "harmless"]
    expected = cleaned(payload)
    monkeypatch.setitem(sys.modules, "ahocorasick_rs", None)
    monkeypatch.setattr(credentials, "_searches", cache(credentials._searches.__wrapped__))
    assert cleaned(payload) == expected != payload
