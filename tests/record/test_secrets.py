"""What is hidden, and what is not."""

import shlex

import pytest

from runner_resolver.record.secrets import HIDDEN, Secrets, is_secret

SECRET_NAMES = """
    HF_TOKEN HF_TOKEN_BACKUP HUGGING_FACE_HUB_TOKEN GITHUB_TOKEN SLACK_BOT_TOKEN DEVELOPER_TOKEN TOKEN
    MODAL_TOKEN_ID MODAL_TOKEN_SECRET VAULT_TOKEN_2 ANTHROPIC_API_KEY AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY
    REPO_PAT PROFILER_STORAGE_DEPLOY_KEY DB_PASSWORD_PROD environment.WANDB_API_KEY hf-token api_key
    secret_key
"""
ORDINARY_NAMES = """
    SGLANG_PER_TOKEN_GROUP_QUANT_8BIT_V2 VLLM_SHARED_EXPERTS_STREAM_TOKEN_THRESHOLD
    UNIFORM_SINGLE_TOKEN_DECODE BYTES_PER_TOKEN USER_SP_TOKEN EOS_TOKEN_ID HF_HUB_DISABLE_IMPLICIT_TOKEN
    MAX_NUM_TOKENS TOKENIZER_PATH HF_TOKEN_PATH PASSWORD_FILE MODEL_KEY PATH COMPAT
    SGLANG_SIMULATE_ACC_TOKEN_MODE long-prefill-token-threshold max-num-tokens eos_token
"""
# {} stands for the secret.
COMMANDS = [
    ["curl", "--api-key", "{}", "--password", "{}", "-u", "me:{}", "-H", "Authorization: token {}"],
    ["/usr/bin/curl", "-fsSu", "me:{}", "--user=me:{}", "-ume:{}", "--proxy-user", "me:{}", "https://a:1/b"],
    ["curl", "-H", "X-Api-Key: {}", "--header", "authorization: {}", "-H", "Authorization: Bearer {}"],
    ["serve", "--hf-token={}", "--my-api-key", "{}", "--port", "1"],
    ["env", "HF_TOKEN={}", "docker", "run", "--env=NGC_KEY={}"],
    ["docker", "login", "-u", "me", "-p", "{}", "nvcr.io"],
]


@pytest.mark.parametrize("name", SECRET_NAMES.split())
def test_the_name_of_a_secret(name):
    assert is_secret(name)


@pytest.mark.parametrize("name", ORDINARY_NAMES.split())
def test_an_ordinary_variable_is_hidden_nowhere(name):
    data = {name: "12345678", "command": ["env", f"{name}=12345678"], "log": f"+ {name}=12345678"}
    assert Secrets({name: "12345678"}).hide_in(data) == data


@pytest.mark.parametrize("value", ["P", "s3cr3t-value", "two words, 'quoted': a/b@c", "-dash"])
@pytest.mark.parametrize("command", COMMANDS)
def test_a_secret_among_words_is_known_by_its_place(command, value):
    words, hidden = ([word.format(one) for word in command] for one in (value, HIDDEN))
    assert Secrets({}).hide_words(words) == hidden
    assert Secrets({}).hide_in({"steps": [{"command": words}]}) == {"steps": [{"command": hidden}]}
    assert Secrets({}).hide_words(hidden) == hidden


@pytest.mark.parametrize("value", ["P", "s3cr3t-value"])
@pytest.mark.parametrize("command", COMMANDS)
def test_a_secret_in_a_shells_trace_is_known_by_its_place(command, value):
    line = shlex.join(word.format("VALUE") for word in command)
    assert Secrets({}).hide(line.replace("VALUE", value)) == line.replace("VALUE", HIDDEN)


@pytest.mark.parametrize("line", ["--password '{}' -v", "curl -u 'me:{}' -v", '{{"api_key": "{}", "a": 1}}'])
def test_a_quoted_secret_is_hidden_whole(line):
    assert Secrets({}).hide(line.format("two words, or three")) == line.format(HIDDEN)


@pytest.mark.parametrize(
    "credentials", ["me:a/b", "me:a@b", "me:a@b.c/d#e", "me@example.org:pw", "ghp_1", ":pw"]
)
def test_the_credentials_of_a_url(credentials):
    line = "git clone https://{}@example.com/a.git --branch a@b"
    assert Secrets({}).hide(line.format(credentials)) == line.format(HIDDEN)


@pytest.mark.parametrize(
    "line",
    [
        "docker run -u 1000:1000 --user=root:root -p 80:80 -e HF_TOKEN -e PORT=1 org/x:1",
        "enroot import docker://org@sha256:00 docker://engine:1@sha256:00 docker://nvcr.io#org/x:1@sha256:00",
        "uv pip install git+https://example.com:8443/a.git@v1 https://example.com/@scope/a",
        "serve --use-auth-token --port 1 --max-num-tokens 8192 --long-prefill-token-threshold 4096",
        "curl -u me https://example.com:8443/a",
    ],
)
def test_what_only_looks_like_a_secret_stays(line):
    assert Secrets({}).hide(line) == line
    assert Secrets({}).hide_words(line.split()) == line.split()


def test_a_short_value_is_hidden_in_its_place_alone():
    secrets = Secrets({"HF_TOKEN": "8"})
    assert secrets.hide("HF_TOKEN=8 TP=8 api_key=None") == f"HF_TOKEN={HIDDEN} TP=8 api_key=None"


def test_the_mark_is_not_hidden_again():
    secrets = Secrets({"DB_PASSWORD": "secret", "HF_TOKEN": "hf_0123456789"})
    assert secrets.hide(secrets.hide("hf_0123456789 secret")) == f"{HIDDEN} {HIDDEN}"


def test_a_list_under_the_name_of_a_secret():
    assert Secrets({}).hide_in({"api-key": ["a", "b"]}) == {"api-key": [HIDDEN, HIDDEN]}
