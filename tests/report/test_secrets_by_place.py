"""Made-up passwords in shell lines, settings files and wrapped values do not reach the reports."""

import hashlib

import pytest
from support.report import everything

from bisect_vram import report

KEY, PASSWORD = hashlib.sha1(b"made up").hexdigest(), "Tr0ub4dor-horse"


def published(folder, source, printed=""):
    result = everything()
    result.repros[0].source, result.points[-1].log_tail = source, printed
    report.write(result, folder)
    return "\n".join(path.read_text() for path in folder.rglob("*") if path.is_file())


@pytest.mark.parametrize(
    ("source", "value"),
    [
        ("curl -sS -u me:@ https://example.invalid/data.tar", PASSWORD),
        ("os.system('curl -u me:@ https://example.invalid')", PASSWORD),
        ("machine example.invalid login me password @", PASSWORD),
        ("sshpass -p '@' scp a b", PASSWORD),
        ("mysql -u me -p@ runs", PASSWORD),
        ("docker login -u me -p @", PASSWORD),
        ("echo @ | wandb login", KEY),
        ("export DB_PASSWORD='@'", "correct horse battery"),
        ("wandb:\n  api_key: >-\n    @\n", KEY),
        ("env:\n  - name: WANDB_API_KEY\n    value: @\n", KEY),
        ("  db_password ................ @\n", PASSWORD),
        ("DB_PASS = '@'", "opensesame"),
        ("connect('Uid=me;Pwd=@;')", PASSWORD),
        ("get(url, auth=HTTPBasicAuth('me', '@'))", PASSWORD),
        ("password = SecretStr('@')", PASSWORD),
        ("<server><user>me</user><password>@</password></server>", "opensesame"),
        ('<db:Password type="text">\n  <![CDATA[@]]>\n</db:Password>', "correct horse battery"),
        ("<name>fs.s3a.secret</name>\n<value>@</value>", PASSWORD),
        ('<add key="ClearTextPassword" value="@" />', "opensesame"),
        ("wandb.login('@')", KEY),
        ("wandb.login('@')", "0123456789abcdef" * 2 + "01234567"),
        ("Client('@')", KEY),
        ("mine = '@'\nvendor.ApiClient('https://example.invalid', mine)", KEY),
        ("Roboflow('@')", KEY[:32]),
        ("!pip install wandb\nmine = '@'\nwandb.login(key=mine)", KEY),
    ],
)
def test_it_goes_from_the_source_and_from_a_log_that_prints_it_bare(tmp_path, source, value):
    assert value not in published(tmp_path, source.replace("@", value), f"it is {value}\n")


def test_commits_and_digests_that_are_given_by_position_stay(tmp_path):
    source = (
        f"repo.checkout('{KEY}'); Commit('{KEY}'); Model('org/model', '{KEY}'); download(url, '{KEY}')\n"
        f"revision = '{KEY}'; Client(revision); Client(url, revision='{KEY}'); Client('stabilityai-sdxl-turbo')\n"
        f"'<token>cat</token> <eos_token></s></eos_token> <commit>{KEY}</commit> usage: --password <password> <host>'"
    )
    assert "redacted" not in published(tmp_path, source)


def test_what_only_looks_alike_stays(tmp_path):
    source = (
        "mkdir -p outputs1; docker run -p 8080:8080 trainer; curl -u me:$SECRET example.invalid\n"
        "PWD=/data/run-1 forward_pass=fp16-mixed; echo started1 | tee login.txt\n"
    )
    assert "redacted" not in published(tmp_path, source)
