"""
What `make install` puts in place: the CMake package, units, manual pages and completion.
See also tests/install.
"""

import re
import shlex
import subprocess
from pathlib import Path

import pytest

from harness import BUILD, ROOT
from installed import check_example, check_tool, daemon_in, needs, run

BASH_COMPLETION = Path("/usr/share/bash-completion/bash_completion")
MOST_EXPOSURE = 3.0


def make(target, *settings):
    needs("make", "awk")
    return run("make", target, f"BUILD={BUILD}", "PREBUILT=1", "NVCC=", *settings, cwd=ROOT)


def files_in(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir()}


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    make("install", f"PREFIX={folder}", "CONFIG_FILE=", "LDCONFIG=")
    return folder


@pytest.fixture(scope="module")
def commands(prefix):
    listing = run(prefix / "bin/gpuimgctl", "--help").split("Commands:\n")[1].split("\n\n")[0]
    return [line.split()[0] for line in listing.splitlines()]


def options_of(prefix, program, *command):
    """Each long option that starts a line of --help, or follows another that does."""
    text = run(prefix / "bin" / program, *command, "--help").partition("\nExample")[0]
    starts = re.findall(r"^ +((?:-[\w-]+, )*--[\w-]+)", text, re.MULTILINE)
    return set(re.findall(r"--[\w-]+", " ".join(starts)))


def needs_plain_library():
    needs("ldd")
    if "san.so" in run("ldd", BUILD / "lib/libgpuimg.so"):
        pytest.skip("a sanitized library needs more than its package's flags")


def test_installed_tree_rotates(prefix, backend, tmp_path):
    needs("cc", "pkg-config")
    needs_plain_library()
    with daemon_in(prefix / "bin", backend) as daemon:
        check_tool(prefix / "bin", daemon, tmp_path)
        check_example(ROOT / "client/examples/camera.c", prefix / "lib", daemon, tmp_path, False)


def test_uninstall_removes_all_but_a_changed_configuration(tmp_path):
    config = tmp_path / "etc/gpuimg/gpuimgd.conf"
    make("install", f"DESTDIR={tmp_path}")
    assert {"usr/local/bin/gpuimgd", "etc/gpuimg/gpuimgd.conf"} < files_in(tmp_path)
    make("uninstall", f"DESTDIR={tmp_path}")
    assert not files_in(tmp_path) and not list(tmp_path.rglob("gpuimg"))

    config.parent.mkdir()
    config.write_text("slots = 3\n")
    make("install", f"DESTDIR={tmp_path}")
    make("uninstall", f"DESTDIR={tmp_path}")
    assert files_in(tmp_path) == {"etc/gpuimg/gpuimgd.conf"}
    assert config.read_text() == "slots = 3\n"


def test_packages_have_the_programs_version(prefix):
    version = run(prefix / "bin/gpuimgd", "--version").split()[1]
    assert (ROOT / "debian/changelog").read_text().startswith(f"gpuimg ({version}) ")
    assert f"Version: {version}\n" in (prefix / "lib/pkgconfig/gpuimg.pc").read_text()


# ---- CMake ----

PROJECT = """
project(user CXX)
set(CMAKE_CXX_STANDARD 11)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_NO_SYSTEM_FROM_IMPORTED ON) # which would hide the headers' warnings
add_compile_options(-Wall -Wextra -pedantic -Werror)

find_package(gpuimg 0.1 REQUIRED)
find_package(gpuimg REQUIRED) # again, as a subproject would
file(GLOB sources *.cpp)
add_executable(user ${sources})
target_link_libraries(user PRIVATE gpuimg::gpuimg)
"""
PROGRAM = """
#include <gpuimg_chain.h>
#include <gpuimg_channel.h>
#include <gpuimg_points.h>
#include <iostream>

int main()
{
    /* One call from each header, which would not link without its C linkage. */
    gpuimg_chain_destroy(nullptr);
    gpuimg_transform_destroy(nullptr);
    gpuimg_unsubscribe(nullptr);
    std::cout << gpuimg_chain_check("{ rotate 90 ; stats }", nullptr, nullptr) << " outputs";
}
"""


def configure(folder, project, prefix):
    """Returns what CMake prints for a project in that folder."""
    (folder / "CMakeLists.txt").write_text(f"cmake_minimum_required(VERSION 3.10)\n{project}")
    return run("cmake", "-S.", "-Bbuild", f"-DCMAKE_PREFIX_PATH={prefix}", cwd=folder)


def test_cxx_program_finds_a_staged_multiarch_tree_that_was_moved(tmp_path):
    needs("cmake", "c++")
    needs_plain_library()
    libdir = Path("lib", run("c++", "-print-multiarch").strip())
    make("install", f"DESTDIR={tmp_path}/staged", "PREFIX=/usr", f"LIBDIR=/usr/{libdir}")
    moved = (tmp_path / "staged/usr").rename(tmp_path / "another place")
    (tmp_path / "main.cpp").write_text(PROGRAM)
    for header in [*(ROOT / "client/include").glob("*.h"), Path("gpuimg_defs.h")]:
        (tmp_path / f"{header.stem}.cpp").write_text(f"#include <{header.name}>\n")

    configure(tmp_path, PROJECT, moved)
    assert f"{moved}/include" in run("cmake", "--build", "build", "--verbose", cwd=tmp_path)
    user = tmp_path / "build/user"
    assert f"{moved}/{libdir}/libgpuimg.so.0" in run("ldd", user, LD_LIBRARY_PATH="")
    assert run(user, LD_LIBRARY_PATH="") == "2 outputs"


def test_cmake_finds_the_headers_from_a_linked_library_folder(prefix, tmp_path):
    """As /lib leads to /usr/lib, while there is no /include."""
    needs("cmake")
    (tmp_path / "lib").symlink_to(prefix / "lib")
    project = """
        project(user NONE)
        find_package(gpuimg REQUIRED)
        get_target_property(headers gpuimg::gpuimg INTERFACE_INCLUDE_DIRECTORIES)
        message(STATUS "from ${gpuimg_DIR} to ${headers}.")
    """
    printed = configure(tmp_path, project, tmp_path)
    assert f"from {tmp_path}/lib/cmake/gpuimg to {prefix}/include." in printed


def test_cmake_takes_this_release_for_any_earlier_one(prefix, tmp_path):
    needs("cmake")
    ours = run(prefix / "bin/gpuimgd", "--version").split()[1]
    good = ["", "0.1", ours, f"{ours} EXACT", f"0.1...{ours}", "0.1...<99"]
    bad = ["99", f"{ours}.1", "0.1 EXACT", "0.0...0.1", f"0.1...<{ours}", "98...99"]
    project = "project(user NONE)\n" + "".join(
        f'find_package(gpuimg {wanted} QUIET)\nmessage(STATUS "[{wanted}] ${{gpuimg_FOUND}}")\n'
        for wanted in good + bad
    )
    found = dict(re.findall(r"\[(.*)\] (\d)", configure(tmp_path, project, prefix)))
    assert found == dict.fromkeys(good, "1") | dict.fromkeys(bad, "0")


# ---- Units ----


@pytest.mark.parametrize("name", ["gpuimgd.service", "gpuimgd@0.service"])
def test_exposure(prefix, name):
    needs("systemd-analyze")
    if "--offline" not in run("systemd-analyze", "--help"):
        pytest.skip("needs systemd 250 or later")
    report = run(
        "systemd-analyze", "security", "--offline=true", prefix / "lib/systemd/system" / name
    )
    assert float(re.search(r"Overall exposure level for \S+: ([\d.]+)", report)[1]) <= MOST_EXPOSURE


def test_systemd_understands_the_units(prefix):
    needs("systemd-analyze")
    units = [str(unit).replace("@.", "@0.") for unit in (prefix / "lib/systemd/system").iterdir()]
    command = ["systemd-analyze", "verify", "--man=no", *units]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert "gpuimg" not in result.stderr


def test_instance_has_its_own_gpu_and_socket(prefix):
    service = (prefix / "lib/systemd/system/gpuimgd@.service").read_text()
    assert f"\nExecStart={prefix}/bin/gpuimgd --device %i\n" in service
    assert "\nRequires=gpuimgd@%i.socket\n" in service
    assert "gpuimgd.socket" not in service
    socket = (prefix / "lib/systemd/system/gpuimgd@.socket").read_text()
    assert "\nListenSequentialPacket=/run/gpuimg/gpuimg-%i.sock\n" in socket


# ---- Manual pages ----


def page(prefix, name):
    """The page as a reader sees it, on very long lines. A warning from groff fails the test."""
    needs("groff")
    path = prefix / f"share/man/man{name[-1]}" / name
    command = ["groff", "-man", "-ww", "-Tascii", "-P-cbou", "-rLL=2000n", path]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert not result.stderr
    assert not re.search("@[A-Z]{4}", result.stdout.replace("@FILE", ""))
    return result.stdout


def described_options(text):
    starts = re.findall(r"^ {7}((?:-[\w-]+, )*--[\w-]+)", text, re.MULTILINE)
    assert len(starts) == len(set(starts))
    return set(re.findall(r"--[\w-]+", " ".join(starts)))


def test_daemon_page_has_its_options(prefix):
    assert described_options(page(prefix, "gpuimgd.8")) == options_of(prefix, "gpuimgd")


def test_tool_page_has_each_command_and_its_options(prefix, commands):
    head, _, rest = page(prefix, "gpuimgctl.1").partition("\nCOMMANDS\n")
    common = options_of(prefix, "gpuimgctl")
    assert described_options(head) == common
    sections = re.split(r"^   (?=\w)", rest.partition("\nEXIT STATUS\n")[0], flags=re.MULTILINE)[1:]
    assert {text.split()[0]: described_options(text) for text in sections} == {
        command: options_of(prefix, "gpuimgctl", command) - common for command in commands
    }


def test_configuration_page_has_each_key(prefix):
    keys = re.findall(r"^#(\w+ =.*)", (ROOT / "conf/gpuimgd.conf").read_text(), re.MULTILINE)
    text = page(prefix, "gpuimgd.conf.5")
    assert "slot_size = 64M" in keys
    assert [key for key in keys if key not in text] == []


def test_library_page_has_each_exported_call(prefix):
    needs("nm")
    exported = re.findall(r" T (gpuimg_\w+)", run("nm", "-D", prefix / "lib/libgpuimg.so"))
    text = page(prefix, "libgpuimg.3")
    assert "gpuimg_submit" in exported
    assert [name for name in exported if not re.search(rf"\w \*?{name}\(", text)] == []


# ---- Completion ----


@pytest.fixture
def complete(prefix, tmp_path):
    """What Tab offers at the end of a line, in a folder that holds scan.tif."""
    if not BASH_COMPLETION.exists():
        pytest.skip("needs bash-completion")
    (tmp_path / "scan.tif").touch()

    def offers(line):
        words = re.findall(r"'[^']*'|\S+", line) + [""] * line.endswith(" ")
        script = f"""
            source {BASH_COMPLETION}
            source {prefix}/share/bash-completion/completions/{words[0]}
            PATH={prefix}/bin:$PATH
            COMP_WORDS=({shlex.join(words)}) COMP_CWORD={len(words) - 1}
            COMP_LINE={shlex.quote(line)} COMP_POINT={len(line)}
            read -r _ _ function _ < <(complete -p {words[0]})
            $function
            echo "${{COMPREPLY[@]}}"
        """
        return set(run("bash", "-c", script, cwd=tmp_path).split())

    return offers


def test_completion_offers_each_command_and_option(prefix, commands, complete):
    assert complete("gpuimgctl ") == set(commands)
    assert complete("gpuimgd --") == options_of(prefix, "gpuimgd")
    for command in commands:
        assert complete(f"gpuimgctl {command} --") == options_of(prefix, "gpuimgctl", command)


@pytest.mark.parametrize(
    ("line", "offers"),
    [
        ("gpuimgctl --private su", "submit"),
        ("gpuimgctl --socket status su", "submit"),
        ("gpuimgctl submit rot", "rotate"),
        ("gpuimgctl submit --raw 3x2:u8 rot", "rotate"),
        ("gpuimgctl bench --json rot", "rotate"),
        ("gpuimgctl submit 'rotate 90' ", "scan.tif"),
        ("gpuimgctl submit -o sc", "scan.tif"),
        ("gpuimgctl submit copy --frames ", ""),
        ("gpuimgctl submit copy --axes nh", "nhw nhwc"),
        ("gpuimgctl no-such-command --", ""),
        ("gpuimgd --backend c", "cpu cuda"),
        ("gpuimgd --check-config --con", "--config"),
    ],
)
def test_completion_follows_the_line(complete, line, offers):
    assert complete(line) == set(offers.split())
