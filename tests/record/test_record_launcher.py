"""These tests cover `gputally record`: the command, the folder, and what can go wrong."""

import json
import os
import pty
import resource
import shlex
import signal
import subprocess
import sys

import pytest

MANY = "repeat:200000 begin:step finish ] say:done"


def meta_of(recorder):
    return json.loads((recorder.folder / "run" / "capture_meta.json").read_text())


def start(recorder, *command, **options):
    return subprocess.Popen(
        [recorder.program, "record", "-o", "run", "--", *command],
        cwd=recorder.folder,
        env=recorder.env,
        text=True,
        **{"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, **options},
    )


def test_input_output_and_status_pass_through(recorder):
    script = "cat; echo to-stderr >&2; exit 42"
    done = recorder.run("record", "-orun", "sh", "-c", script, input="text\n", status=42)
    assert done.stdout == "text\n"
    assert done.stderr.startswith("to-stderr\ngputally: recorded")
    meta = meta_of(recorder)
    assert meta["target_command"] == ["sh", "-c", script]
    assert meta["target_exit_code"] == 42
    assert meta["captures"] == {
        "nvidia_smi": True,
        "nvidia_smi_interval_seconds": 0.1,
        "nsys": False,
    }
    assert meta["host"] == os.uname().nodename and meta["slurm_job_id"] is None
    assert "2020" < meta["start_ts"] <= meta["stop_ts"] and meta["stop_ts"].endswith("Z")
    assert (recorder.folder / "run").stat().st_mode & 0o777 == 0o700


def test_a_command_without_cuda_or_ranges_leaves_the_hosts_figures(recorder):
    done = recorder.run("record", "-o", "run", "--", "/bin/sleep", "0.05")
    assert "No process used CUDA or ranges" in done.stderr and "devices run" in done.stderr
    assert recorder.run("devices", "run").stdout.split()[:2] == ["device", "metric"]


def test_the_summary_names_the_largest_ranges_as_text(recorder):
    done = recorder.record("repeat:3 begin:step\x1b[2J sleep:1 finish ]")
    assert "in 3 x step\\x1b[2J" in done.stderr and not done.stdout
    assert not recorder.record("begin:a finish", "--quiet", folder="quiet").stderr


@pytest.mark.parametrize("name", ["TERM", "INT", "USR1", "HUP"])
def test_signals_reach_the_command(recorder, name):
    script = f"trap 'echo caught; exit 5' {name}; echo ready; while :; do sleep 0.02; done"
    with start(recorder, "sh", "-c", script) as launcher:
        assert launcher.stdout.readline() == "ready\n"
        launcher.send_signal(getattr(signal, f"SIG{name}"))
        assert (launcher.stdout.read(), launcher.wait()) == ("caught\n", 5)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_fatal_signal_ends_both(recorder, number):
    with start(recorder, *recorder.command("begin:a finish say:ready sleep:60000")) as launcher:
        launcher.stdout.readline()
        launcher.send_signal(number)
        assert (launcher.communicate(timeout=30)[0], launcher.wait()) == ("", -number)
    assert recorder.counts() == {"a": 1}


def test_the_command_has_the_terminal_and_gets_ctrl_c_once(recorder):
    script = (
        "import os, signal, time\nseen = []\n"
        "signal.signal(signal.SIGINT, lambda *_: seen.append(1))\n"
        "print('ready', os.tcgetpgrp(0) == os.getpgrp(), flush=True)\n"
        "while not seen: time.sleep(0.01)\ntime.sleep(0.3)\nprint('seen', len(seen))"
    )
    ours, theirs = pty.openpty()
    with (
        start(
            recorder, sys.executable, "-c", script, stdin=theirs, preexec_fn=lambda: os.login_tty(0)
        ) as launcher,
        open(ours, "r+b", buffering=0) as terminal,
    ):
        assert terminal.readline() == b"ready True\r\n"
        terminal.write(b"\x03")
        assert terminal.readline().endswith(b"seen 1\r\n")
        assert launcher.wait() == 0
    os.close(theirs)


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_a_signal_arrives_once_whether_or_not_it_went_to_the_group(recorder, send):
    script = (
        "import signal\nsignal.pthread_sigmask(signal.SIG_BLOCK, [34])\nprint(flush=True)\n"
        "signal.sigwait([34])\nprint(signal.sigtimedwait([34], 0.5))"
    )
    with start(recorder, sys.executable, "-c", script, start_new_session=True) as launcher:
        launcher.stdout.readline()
        send(launcher.pid, 34)  # a real-time signal, of which none are merged
        assert (launcher.stdout.read(), launcher.wait()) == ("None\n", 0)


def test_a_mistyped_command_leaves_no_folder(recorder):
    assert "not found" in recorder.run("record", "-o", "run", "--", "no-such", status=127).stderr
    for wrong in (["--interval", "5"], ["--max-size", "x"], ["--what"], ["--nsys", "--no-cupti"]):
        recorder.run("record", *wrong, "true", status=2)
    assert "no command" in recorder.run("record", status=2).stderr
    assert not os.listdir(recorder.folder)


def test_a_used_folder_is_refused_and_an_empty_one_taken(recorder):
    recorder.record("begin:first finish")
    recorder.write("mine/notes.txt", "")
    for folder in ("run", "mine"):
        done = recorder.record("say:ran", folder=folder, status=1)
        assert not done.stdout and "Choose a new folder" in done.stderr
    assert recorder.counts() == {"first": 1}
    assert os.listdir(recorder.folder / "mine") == ["notes.txt"]
    (recorder.folder / "empty").mkdir()
    for folder in ("empty", "new/deep/"):
        recorder.record("begin:a finish", folder=folder)
        assert (recorder.folder / folder).stat().st_mode & 0o777 == 0o700


def test_default_folders_never_clash(recorder):
    for env in ({}, {}, {"RANK": "0", "WORLD_SIZE": "1"}, {"RANK": "0", "WORLD_SIZE": "1"}):
        recorder.run("record", "true", env=env)
    assert len(list(recorder.folder.glob("gputally-*"))) == 4


LAUNCHERS = [
    ("RANK", {"WORLD_SIZE": "2", "SLURM_PROCID": "9", "SLURM_STEP_ID": "0"}, "TORCHELASTIC_RUN_ID"),
    (
        "OMPI_COMM_WORLD_RANK",
        {"OMPI_COMM_WORLD_SIZE": "2", "RANK": "0", "WORLD_SIZE": "1"},
        "PMIX_NAMESPACE",
    ),
    ("PMI_RANK", {"PMI_SIZE": "2"}, "PMI_JOBID"),
    ("SLURM_PROCID", {"SLURM_NTASKS": "2", "SLURM_JOB_ID": "5"}, "SLURM_STEP_ID"),
]


@pytest.mark.parametrize(("rank", "others", "job"), LAUNCHERS)
def test_the_ranks_of_one_job_share_a_folder(recorder, rank, others, job):
    recorder.record("begin:a finish", env={**others, rank: "0", job: "1"})
    recorder.record("begin:a finish", env={**others, rank: "1", job: "2"}, status=1)
    recorder.record("begin:a finish leave:3", env={**others, rank: "1", job: "1"}, status=3)
    recorder.record("begin:a finish", env={**others, rank: "1", job: "1"}, status=1)
    assert [row["rank"] for row in recorder.rows("ranges", "run", "--each")] == [0, 1]
    assert len(recorder.files("capture_meta*.json")) == 2
    assert "of rank 1 exited with status 3" in recorder.notes()["failed_run"]["message"]


SLURM = {"SLURM_JOB_ID": "5", "SLURM_PROCID": "0", "SLURM_NTASKS": "8"}
SHELLS = {
    "salloc": {**SLURM, "SLURM_STEP_ID": "4294967290", "SLURM_PTY_PORT": "1"},
    "srun": {**SLURM, "SLURM_STEP_ID": "0", "SLURM_PTY_PORT": "1"},
    "pmi": {**SLURM, "SLURM_STEP_ID": "0", "SLURM_PTY_PORT": "1", "PMI_RANK": "0", "PMI_SIZE": "8"},
}


@pytest.mark.parametrize("shell", SHELLS)
@pytest.mark.parametrize(
    ("rank", "others"),
    [
        ("OMPI_COMM_WORLD_RANK", {"OMPI_COMM_WORLD_SIZE": "2"}),
        ("RANK", {"WORLD_SIZE": "2", "TORCHELASTIC_RUN_ID": "none"}),
        ("RANK", {"WORLD_SIZE": "2"}),
        ("PMI_RANK", {"PMI_SIZE": "2"}),
    ],
)
def test_a_launcher_in_a_slurm_shell_gives_the_ranks(recorder, shell, rank, others):
    for number in "01":
        recorder.record("begin:a finish", env={**SHELLS[shell], **others, rank: number})
    assert [row["rank"] for row in recorder.rows("ranges", "run", "--each")] == [0, 1]


def test_srun_in_a_slurm_shell_gives_ranks_but_the_shell_is_none(recorder):
    for number in "01":
        recorder.record("begin:a finish", env={**SHELLS["srun"], "SLURM_PROCID": number})
    assert [row["rank"] for row in recorder.rows("ranges", "run", "--each")] == [0, 1]
    recorder.record("begin:a finish", folder="shell", env=SHELLS["salloc"])
    assert recorder.rows("ranges", "shell", "--each")[0]["rank"] is None


def test_a_batch_script_is_no_rank(recorder):
    recorder.record("begin:a finish", env={"SLURM_PROCID": "0", "SLURM_JOB_ID": "77"})
    assert recorder.rows("ranges", "run", "--each")[0]["rank"] is None
    assert meta_of(recorder)["slurm_job_id"] == "77"


def test_an_unusable_folder_does_not_stop_the_command(recorder):
    recorder.write("file", "")
    done = recorder.record("begin:a finish say:ran leave:4", folder="file/run", status=4)
    assert done.stdout == "ran\n" and "nothing is recorded" in done.stderr


def check_stopped(recorder, done, cause):
    assert done.stdout == "done\n" and cause in done.stderr
    assert cause in recorder.notes()["recording_stopped"]["message"]
    assert 1000 < recorder.counts()["step"] < 200000
    recorder.run("check", "run", status=3)


def test_the_size_cap_stops_recording(recorder):
    check_stopped(recorder, recorder.record(MANY, "--max-size", "300kB"), "size cap")
    assert recorder.files("process*")[0].stat().st_size <= 300_000


def test_a_limit_on_file_size_does_not_kill_the_command(recorder):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, 300_000))

    check_stopped(recorder, recorder.record(MANY, preexec_fn=limit), "size cap")


def test_a_full_disk_stops_recording(recorder):
    if subprocess.run(["unshare", "-rm", "true"], capture_output=True).returncode:
        pytest.skip("a small disk needs a mount namespace")
    script = 'mkdir disk; mount -t tmpfs -o size=300k none disk; "$@" && cp -a disk/run run'
    command = [recorder.program, "record", "-o", "disk/run", *recorder.command(MANY)]
    done = subprocess.run(
        ["unshare", "-rm", "sh", "-ec", script, "-", *command],
        cwd=recorder.folder,
        env=recorder.env,
        capture_output=True,
        text=True,
        check=True,
    )
    check_stopped(recorder, done, "the disk was full")


def test_a_folder_that_is_removed_meanwhile_is_reported(recorder):
    words = f"begin:a finish say:ready sleep:1000 {MANY}"
    with start(recorder, *recorder.command(words), stderr=subprocess.PIPE) as launcher:
        launcher.stdout.readline()
        subprocess.run(["rm", "-r", recorder.folder / "run"], check=True)
        printed, errors = launcher.communicate()
    assert (printed, launcher.returncode) == ("done\n", 0) and "has stopped" in errors


def test_another_tools_injection_is_left_alone(recorder):
    env = {"NVTX_INJECTION64_PATH": "/their/tool.so", "CUDA_INJECTION64_PATH": "/their/tool.so"}
    done = recorder.run(
        "record", "sh", "-c", "echo $NVTX_INJECTION64_PATH $CUDA_INJECTION64_PATH", env=env
    )
    assert done.stdout == "/their/tool.so /their/tool.so\n"
    assert done.stderr.count("is left to that tool") == 2


UUID = "3f2b8c1e-7a4d-4e9b-b1c6-0d5e8f7a2c34"
SLASHED = "q7RkT2/vXw9LmZa4+Hc8/NpUe3YdGs6JbVf0oQiW"
SECRETS = [
    (
        "'Authorization: none s3' MyServiceAccountProductionApiKey=s3",
        "Authorization: *** ***=***",
    ),
    ("--splunk-token s3 LAUNCHPAD_TOKEN=s3", "--splunk-token *** LAUNCHPAD_TOKEN=***"),
    ("--db-pass '7&s3' --key 'no s3' --keys 1,s3", "--db-pass *** --key *** --keys ***"),
    ("-c 'password=two words' --keypoints_api_keys s3", "-c password=*** --keypoints_api_keys ***"),
    ("https://hooks.example.com?token=s3/x", "https://hooks.example.com?***"),
    ("--tokenizer_api_key=s3 --secret_profile s3", "--tokenizer_api_key=*** --secret_profile ***"),
    (
        "--passcode 12 --proxy-user me:s3 slack://T/s3",
        "--passcode *** --proxy-user *** slack://***",
    ),
    ("db hunter2 --v=1 P@ssw0rd 'x Tr0ub4dor; y'", "db *** --v=1 *** x ***; y"),
    ("opensesame --to=a/opensesame/b", "*** --to=a/***/b"),
    ("fit resnet50 Llama3 llama3_8b python3 cuda:0 100000k --model dlrm1b --tasks mmlu c4", None),
    ("-benchmark -fp64 -numbodies=256 -print_freq 10 -precision bf16 -no-cuda -a resnet50", None),
    ("-pswordfish -token s3", "-p*** -token ***"),
    ("--auth-token-1 123456789", "--auth-token-1 ***"),
    ("-c 'HF_TOKEN=s3 python a.py --lr 3'", "-c HF_TOKEN=*** python a.py --lr 3"),
    ("--experts_per_token 2 --d_key 64 --bypass true key_dim=64,lr=3", None),
    ("--total_tokens 10000000000 --target-tokens 1.4T --batch_tokens 4194304", None),
    ("--token s3 --lr 0.1", "--token *** --lr 0.1"),
    ("--api-key=s3 wandb.apiKey=s3 HF_TOKEN_2=s3", "--api-key=*** wandb.apiKey=*** HF_TOKEN_2=***"),
    ("--dbpass 'two words' 'PASSWORD=a b' --jwt s3", "--dbpass *** PASSWORD=*** --jwt ***"),
    ("set aws_secret_access_key s3 x", "set aws_secret_access_key *** x"),
    ("https://me:p/w@d@host/a db=me:s3@host:5432", "https://***@host/a db=***@host:5432"),
    ("-u me:s3 --user=me:s3 -u train.py", "-u *** --user=*** -u train.py"),
    ("s3://b?X-Amz-Signature=s3 ssh://tok@h/r", "s3://b?X-Amz-Signature=*** ssh://***@h/r"),
    ("'x --password \"a b\" -v; TOKEN=s3 y'", 'x --password "***" -v; TOKEN=*** y'),
    ("""'{"api_key": "s3", "n": 1}'""", '{"api_key": "***", "n": 1}'),
    ("""'["--token","s3"]'""", '["--token","***"]'),
    ("'Cookie: a=b; c=s3'", "Cookie: ***"),
    ("""'curl -H "Authorization: ApiKey s3" u'""", 'curl -H "***" u'),
    ("""'curl --header "Authorization: ApiKey s3"'""", 'curl --header "Authorization: ***"'),
    ("mysql -p s3 -phunter2 -pw s3 -a 123456 db", "mysql -p *** -p*** -pw *** -a *** db"),
    ("-p 'no s3' '-ptwo words' -password s3 -pYQ==", "-p *** -p*** -p*** *** -p***"),
    (
        "-c 'mysql -p s3 -phunter2 -password s3 -v | tee x'",
        "-c mysql -p *** -p*** -p*** *** -v | tee x",
    ),
    ("""'x -p "no s3" -n "4"'""", 'x -p "***" -n "4"'),
    (f"-m {UUID} -u me:s3.py", "-m *** -u ***"),
    ("-np 4 -j16 -O3 -b 0.5 -v -m pkg.train -f a.yaml -o /out -e A=1 -batch_size=32 -1", None),
    (f"hf_{'aB' * 17} {'0f' * 20} sk-{'x' * 20}", "*** *** ***"),
    ("https://hooks.slack.com/services/T01/B02/abc x", "https://hooks.slack.com/*** x"),
    ("--to=https://discord.com/api/webhooks/1/ab-c", "--to=https://discord.com/***"),
    ("'curl https://api.telegram.org/bot1:ab/send -s'", "curl https://api.telegram.org/*** -s"),
    (f"--api {UUID} --comet={UUID} 'x --api {UUID}'", "--api *** --comet=*** x --api ***"),
    (f"{SLASHED} --s3={SLASHED} 'a {SLASHED} b'", "*** --s3=*** a *** b"),
    ("--key 1234 --password_2 1234 --key_prod s3", "--key *** --password_2 *** --key_prod ***"),
    ("--tokens_per_batch 4096 --key_dim 64 --key-dim=64 model.keyDim=64 --token_drop 0.1", None),
    (
        "'x --key_dim 64; --auth_enabled=true' --pad_token '<pad>' --author me",
        "x --key_dim 64; --auth_enabled=true --pad_token <pad> --author me",
    ),
    (f"--run_id {UUID} --gpu GPU-{UUID} runs/{UUID}/model.pt https://h/docs/shooks/a", None),
    (
        "/Projects/ImageNet/ResNet50/Checkpoints/Best /data/COCO/VOC2012/JPEGImages/TRAIN/A",
        None,
    ),
    ("--use-auth-token --max-tokens 5 --tokenizer gpt2 --key-file k https://h/@u", None),
    ("runs/llama3_8b_lr3e-4_bs128_warmup2000_seed1234/checkpoint-000123", None),
]


@pytest.mark.parametrize(("given", "kept"), SECRETS)
def test_secrets_in_arguments_are_masked(recorder, given, kept):
    env = {"CANARY": "s3cr3t", "DB_PASSWORD": "opensesame", "OLDPWD": "/out"}
    recorder.run("record", "-o", "run", "true", *shlex.split(given), env=env)
    assert " ".join(meta_of(recorder)["target_command"][1:]) == (kept or given)
    assert not any(b"s3cr3t" in file.read_bytes() for file in recorder.files("[a-z]*"))


def test_the_command_line_stays_in_one_private_file(recorder):
    recorder.run("record", "-o", "run", "env", "NOTE=canary", *recorder.command("begin:a finish"))
    for command, name in [("report", "html"), ("export", "json"), ("export", "sqlite")]:
        recorder.run(command, "run", "-o", f"out.{name}")
    files = [*recorder.folder.glob("out.*"), *recorder.files("[a-z]*")]
    (holder,) = [file for file in files if b"canary" in file.read_bytes()]
    assert (holder.name, holder.stat().st_mode & 0o777) == ("capture_meta.json", 0o600)
