"""From the command down, with the real clients: what a run makes stays on this machine. Every server is on loopback."""

import json
import os
import re
import shutil
import subprocess
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest
from support.bench import COMMAND
from support.devices import virtual
from support.hub import client

import bisect_vram
from bisect_vram.report.content.verdict import sentence

CLIENTS = ("azure-storage-blob", "boto3", "gcsfs", "google-cloud-storage", "huggingface_hub", "mlflow-skinny", "wandb")
KEYS = "[default]\naws_access_key_id = from-a-file\naws_secret_access_key = invented\n"
UPLOADS = """
import os, subprocess, sys
url = os.environ["HF_ENDPOINT"]

import huggingface_hub
huggingface_hub.upload_file(path_or_fileobj=b"weights", path_in_repo="a.bin", repo_id="org/model", token="x")
subprocess.run([sys.executable, "-c", "import huggingface_hub as h; h.delete_repo('org/model', token='x')"], check=True)
subprocess.run(["git", "--version"], check=True)
subprocess.run(["git", "push", url + "/org/model"], check=True)

assert "MLFLOW_TRACKING_URI" not in os.environ
assert (os.environ["WANDB_MODE"], os.environ["SWANLAB_MODE"]) == ("disabled", "local")
import mlflow, wandb
wandb.init(project="p", mode="online").log({"loss": 1})
mlflow.set_tracking_uri(url)
with mlflow.start_run():
    mlflow.log_metric("loss", 1)
mlflow.MlflowClient(url).create_registered_model("best")

import boto3, gcsfs, google.auth, google.cloud.storage, google.oauth2.credentials
def fails(function, *args, **kwargs):
    try:
        function(*args, **kwargs)
    except Exception as error:
        assert "--cloud-credentials" in str(error), repr(error)
    else:
        raise AssertionError(function)

assert boto3.Session().get_credentials() is None
fails(google.auth.default)
assert gcsfs.GCSFileSystem(endpoint_url=url).credentials.method == "anon"

# The script's own keys.
url = url.replace("127.0.0.1", "localhost")  # By this name, it is not taken for the Hub.
s3 = boto3.client("s3", aws_access_key_id="own", aws_secret_access_key="invented")
s3.get_object(Bucket="bucket", Key="data")
fails(s3.put_object, Bucket="bucket", Key="model", Body=b"weights")
own = google.oauth2.credentials.Credentials("invented")
gcs = google.cloud.storage.Client("project", own, client_options={"api_endpoint": url})
fails(gcs.bucket("bucket").blob("model").upload_from_string, "weights")
fails(gcsfs.GCSFileSystem(token=own, endpoint_url=url).call, "DELETE", "b/bucket/o/model")

import azure.storage.blob, httpx
assert "AZURE_STORAGE_KEY" not in os.environ
fails(azure.storage.blob.BlobClient(url + "/account", "bucket", "model").upload_blob, b"weights", overwrite=True)
fails(httpx.put, url + "/signed", content=b"weights")
"""
#: ``$URL`` is the recording server. The remote of scp, sftp and rsync is a folder here, reached by a mock of ssh.
PROGRAMS = """
import subprocess, urllib.request
def run(line):
    subprocess.run(line, shell=True, check=True)
run("curl -sST model $URL/a; /usr/bin/curl -F f=@model $URL/a; curl -XDELETE $URL/a")
run("head -c 999999 /dev/zero | curl --data-binary @- $URL/a")
run("curl -fsSL -H 'Accept: */*' -o got $URL/bucket/data")
urllib.request.urlopen(os.environ["URL"] + "/bucket/reward", b"text=hello")
assert subprocess.run(["ssh", "-F", "none", "-oProxyCommand=false", "mock", "rm test"]).returncode == 1
run(os.environ["TRANSFERS"])
"""
#: For each program, an upload and then a download.
TRANSFERS = {
    "wget": "wget --method=PUT --body-file=model $URL/a && wget -q $URL/bucket/data",
    "scp": "scp -O -S ./ssh model mock:$FAR/data && scp -O -S ./ssh mock:$FAR/data scp && test -s scp",
    "sftp": "echo put model $FAR/data | sftp -S ./ssh mock",
    "rsync": "rsync -e ./ssh model mock:$FAR/data --exclude x && rsync -e ./ssh mock:$FAR/data rsync && test -s rsync",
    "rclone": "rclone copyto model :local:$FAR/data && rclone cat :local:$FAR/data | grep theirs",
}


class _Recorder(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(f"{self.command} {self.path}")
        self.send_response(200 if self.path.startswith("/bucket/") else 404)
        self.send_header("Content-Length", "0")
        self.end_headers()

    do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = do_CONNECT = do_GET

    def log_message(self, *args):
        pass


@pytest.fixture
def clients():
    return client(*CLIENTS)


@pytest.fixture
def requests(clients, tmp_path, monkeypatch):
    """What reached the one server that plays every service, metadata included. As the proxy, it gets all else too."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), _Recorder)
    server.requests, host = [], f"127.0.0.1:{server.server_port}"
    Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    login = {"type": "authorized_user", "client_id": "a", "client_secret": "invented", "refresh_token": "invented"}
    files = {".aws/credentials": KEYS, ".aws/config": KEYS, ".boto": KEYS.replace("default", "Credentials")}
    for name, text in (files | {".config/gcloud/application_default_credentials.json": json.dumps(login)}).items():
        (tmp_path / "home" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "home" / name).write_text(text)
    services = "HF_ENDPOINT MLFLOW_TRACKING_URI WANDB_BASE_URL AWS_ENDPOINT_URL AWS_EC2_METADATA_SERVICE_ENDPOINT"
    variables = {
        **dict.fromkeys([*services.split(), "http_proxy", "https_proxy"], f"http://{host}"),
        **dict.fromkeys(["GCE_METADATA_HOST", "GCE_METADATA_ROOT", "GCE_METADATA_IP"], host),
        "AWS_CONTAINER_CREDENTIALS_FULL_URI": f"http://{host}/container",
        **{
            "AWS_ACCESS_KEY_ID": "from-a-variable",
            "AWS_SECRET_ACCESS_KEY": "invented",
            "AZURE_STORAGE_KEY": "invented",
        },
        **{"WANDB_MODE": "online", "WANDB_API_KEY": "0" * 40, "SWANLAB_MODE": "local"},
        **{"no_proxy": "127.0.0.1,localhost", "HOME": str(tmp_path / "home")},
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(tmp_path)
    yield server.requests
    server.shutdown()
    server.server_close()


@pytest.mark.slow
def test_nothing_is_uploaded_from_a_physical_card(tmp_path, clients, requests):
    """The card is the virtual GPU's, which NVML takes for a real one."""
    (tmp_path / "train.py").write_text(UPLOADS)
    with virtual() as machine:
        variables = {name: value for name, value in machine.variables.items() if name != "LD_PRELOAD"}
        words = ["measure", "train.py", f"--env={clients}", "--device=cuda", "--no-explain", "--json"]
        done = subprocess.run([*COMMAND, *words], env=variables, capture_output=True, text=True)
    assert done.stdout, done.stderr
    result = json.loads(done.stdout)
    [point] = result["points"]
    assert (result["device"]["kind"], point["status"]) == ("physical", "ok"), point["log_tail"]
    assert "GET /bucket/data" in requests and all(re.match("GET /(bucket|storage)/", each) for each in requests)
    assert {"hub-upload", "tracker"} <= {note["kind"] for note in point["notes"]}


def test_a_run_that_needs_credentials_names_the_flag_that_gives_them(tmp_path, clients, requests):
    (tmp_path / "train.py").write_text(
        "import boto3\ns3 = boto3.client('s3')\n"
        "s3.get_object(Bucket='bucket', Key='data')\ns3.put_object(Bucket='bucket', Key='model', Body=b'')\n"
    )

    def measure(**options):
        options = bisect_vram.Options(device="virtual", explain=False, **options)
        return bisect_vram.measure("train.py", env=clients, options=options)

    assert "--cloud-credentials" in sentence(measure()) and not requests
    allowed = measure(cloud_credentials=True)
    assert allowed.points[0].status == "ok" and "--cloud-credentials" in allowed.command
    assert requests == ["GET /bucket/data", "PUT /bucket/model"]


def test_programs_download_but_upload_only_with_the_flag(requests, bench):
    if not (shutil.which("curl") and shutil.which("ssh")):
        pytest.skip("curl or ssh is not installed")
    (bench.project / "ssh").write_text('#!/bin/sh\nwhile [ "$1" != mock ]; do shift; done; shift; exec sh -c "$*"\n')
    (bench.project / "ssh").chmod(0o755)
    (bench.project / "model").write_text("made up")
    (theirs := bench.signals / "data").write_text("theirs")  # A write there would be real.
    lines = " && ".join(line for program, line in TRANSFERS.items() if shutil.which(program))
    for name, value in {"URL": os.environ["HF_ENDPOINT"], "FAR": str(bench.signals), "TRANSFERS": lines}.items():
        bench.monkeypatch.setenv(name, value)
    bench.monkeypatch.chdir(bench.project)
    bench.write(PROGRAMS)
    point = bench.measure()
    assert (point.status, theirs.read_text()) == ("ok", "theirs"), point.log_tail
    assert set(requests) == {"GET /bucket/data", "POST /bucket/reward"}
    assert any("An upload by `curl` was skipped" in note.message for note in point.notes)

    bench.write("os.system('curl -T model $URL/a')")
    bench.measure(cloud_credentials=True)
    assert requests[-1] == "PUT /a"


def test_other_trackers_stay_local_unless_the_repro_asks_for_a_server(bench):
    """These modules only keep the arguments that the real functions of those names take."""
    for name in ("swanlab", "trackio"):
        (bench.project / f"{name}.py").write_text("def init(**given): return given")
    for name in ("neptune", "aim"):
        (bench.project / f"{name}.py").write_text("class Run:\n def __init__(self, **given): self.given = given")
    bench.write("""
import aim, neptune, swanlab, trackio
assert swanlab.init(mode="online") == {"mode": "disabled"}, "left as it is"
assert neptune.Run(mode="async").given == {"mode": "debug"} and neptune.Run(mode="offline").given == {"mode": "offline"}
assert trackio.init(project="p", space_id="org/space") == {"project": "p"}
assert aim.Run(repo="aim://server").given == {} and aim.Run(repo="logs").given == {"repo": "logs"}
assert os.environ["COMET_AUTO_LOG_DISABLE"] == os.environ["CLEARML_OFFLINE_MODE"] == "1"
""")
    bench.monkeypatch.setenv("CLEARML_OFFLINE_MODE", "0")
    assert (point := bench.measure()).status == "ok", point.log_tail

    (bench.project / "repro.toml").write_text(
        'script = "train.py"\nrequirements = ["tiny"]\nenv.SWANLAB_MODE = "online"'
    )
    [point] = bisect_vram.measure(bench.project, options=bench.options(explain=False)).points
    assert "left as it is" in point.reason
