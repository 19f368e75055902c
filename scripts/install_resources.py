"""Put spaCy's English parser and WordNet into the running Python's environment; or llama.cpp, for tests.

Each is taken from a copy that this machine already has, else from conda-forge or Debian where their
tools are at hand, and only then from its makers. Nothing here needs root.
"""

import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path

PARSER = "en_core_web_sm"
PARSER_SERIES = "3.8"
SITE_PACKAGES = Path(sysconfig.get_path("purelib"))
# NLTK searches this folder by itself, and reads from no folder outside its search path.
NLTK_DATA = Path(sys.prefix, "nltk_data")
LLAMA_CPP = Path(sys.prefix, "llama.cpp")
CONDA_FORGE = ("--override-channels", "--channel", "conda-forge")
SYSTEM_WORDNET = Path("/usr/share/wordnet")
SECONDS_PER_COMMAND = 900

# WordNet's lexicographer files in the order of their numbers. Debian leaves out the list, which NLTK needs.
NOUNS = (
    "Tops act animal artifact attribute body cognition communication event feeling food group location "
    "motive object person phenomenon plant possession process quantity relation shape state substance time"
)
VERBS = (
    "body change cognition communication competition consumption contact creation emotion motion "
    "perception possession social stative weather"
)
LEXICOGRAPHER_FILES = [
    *("adj.all", "adj.pert", "adv.all"),
    *(f"noun.{name}" for name in NOUNS.split()),
    *(f"verb.{name}" for name in VERBS.split()),
    "adj.ppl",
]
CATEGORIES = {"noun": 1, "verb": 2, "adj": 3, "adv": 4}


class UnavailableError(Exception):
    """This source cannot give the resource; the next one is tried."""


def run(*command: object, folder: Path | None = None) -> str:
    try:
        ran = subprocess.run(
            list(map(str, command)),
            cwd=folder,
            capture_output=True,
            text=True,
            timeout=SECONDS_PER_COMMAND,
            stdin=subprocess.DEVNULL,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise UnavailableError(error) from error
    if ran.returncode:
        raise UnavailableError((ran.stderr or ran.stdout).strip("*\n ").rpartition("\n")[2][:200])
    return ran.stdout.strip()


def tool(*names: str) -> str:
    for name in names:
        if found := shutil.which(name):
            return found
    raise UnavailableError(f"no {' or '.join(names)}")


def first(paths: Iterable[Path], what: str) -> Path:
    for path in paths:
        return path
    raise UnavailableError(f"no {what}")


def from_conda_forge(package: str, scratch: Path) -> Path:
    conda, prefix = tool("micromamba", "mamba", "conda"), scratch / "environment"
    run(conda, "create", "--yes", "--no-deps", *CONDA_FORGE, "--prefix", prefix, package)
    return prefix


def copy_parser(site: Path) -> None:
    metadata = first(site.glob(f"{PARSER}-{PARSER_SERIES}.*-info"), f"{PARSER} {PARSER_SERIES}")
    for folder in (metadata, site / PARSER):
        shutil.copytree(folder, SITE_PACKAGES / folder.name, dirs_exist_ok=True)


def parser_from_base_python(scratch: Path) -> None:
    base = Path(sysconfig.get_path("purelib", vars={"base": sys.base_prefix}))
    user = Path(sysconfig.get_path("purelib", sysconfig.get_preferred_scheme("user")))
    copy_parser(
        first((site for site in (base, user) if (site / PARSER).is_dir()), "copy outside this environment")
    )


def parser_from_conda_forge(scratch: Path) -> None:
    prefix = from_conda_forge(f"spacy-model-{PARSER}={PARSER_SERIES}", scratch)
    copy_parser(first(prefix.glob(f"**/{PARSER}/__init__.py"), "parser in the package").parents[1])


def parser_from_makers(scratch: Path) -> None:
    run(sys.executable, "-m", "spacy", "download", PARSER)


def copy_wordnet(source: Path) -> None:
    first(source.glob("data.noun"), f"WordNet in {source}")
    target = NLTK_DATA / "corpora" / "wordnet"
    shutil.rmtree(target, ignore_errors=True)
    shutil.copytree(source, target, copy_function=shutil.copyfile)
    target.chmod(0o755)
    lines = (
        f"{number:02}\t{name}\t{CATEGORIES[name.partition('.')[0]]}\n"
        for number, name in enumerate(LEXICOGRAPHER_FILES)
    )
    (target / "lexnames").write_text("".join(lines))
    # Debian packages this index apart. NLTK opens it, but uses it only to map between WordNet's versions.
    (target / "index.sense").touch()


def wordnet_from_system(scratch: Path) -> None:
    copy_wordnet(SYSTEM_WORDNET)


def wordnet_from_debian(scratch: Path) -> None:
    # Package lists of our own, since the system's may be missing or stale and only root can renew them.
    (scratch / "lists" / "partial").mkdir(parents=True)
    apt = [tool("apt-get"), "-o", f"Dir::State::Lists={scratch / 'lists'}", "-o", f"Dir::Cache={scratch}"]
    run(*apt, "update")
    run(*apt, "download", "wordnet-base", folder=scratch)
    run(tool("dpkg-deb"), "--extract", first(scratch.glob("*.deb"), "package"), scratch / "files")
    copy_wordnet(scratch / "files" / SYSTEM_WORDNET.relative_to("/"))


def wordnet_from_conda_forge(scratch: Path) -> None:
    prefix = from_conda_forge("nltk_data", scratch)
    for archive in prefix.glob("**/corpora/wordnet.zip"):
        shutil.unpack_archive(archive, archive.parent)
    copy_wordnet(first(prefix.glob("**/corpora/wordnet/data.noun"), "WordNet in the package").parent)


def wordnet_from_makers(scratch: Path) -> None:
    run(
        sys.executable,
        "-c",
        f"import nltk; nltk.download('wordnet', {str(NLTK_DATA)!r}, raise_on_error=True)",
    )


def llama_server_from_conda_forge(scratch: Path) -> None:
    conda = tool("micromamba", "mamba", "conda")
    run(conda, "create", "--yes", *CONDA_FORGE, "--prefix", LLAMA_CPP, "llama.cpp=*=cpu*")


def install(name: str, check: str, sources: dict[str, Callable[[Path], None]]) -> bool:
    """Try the sources in order until the Python code `check` runs."""
    reasons = []
    for source, fetch in {"this environment": lambda scratch: None, **sources}.items():
        try:
            with tempfile.TemporaryDirectory() as scratch:
                fetch(Path(scratch))
            run(sys.executable, "-c", check)
        except (UnavailableError, OSError) as error:
            reasons.append(f"  {source}: {error}")
        else:
            print(f"{name}: from {source}")
            return True
    print(f"{name} could not be installed:", *reasons, sep="\n", file=sys.stderr)
    return False


def main() -> None:
    os.umask(0o022)  # NLTK refuses files that others could have changed.
    if sys.argv[1:] == ["llama-server"]:
        path = os.pathsep.join([str(LLAMA_CPP / "bin"), os.environ.get("PATH", "")])
        check = f"import shutil; assert shutil.which('llama-server', path={path!r})"
        sys.exit(not install("llama-server", check, {"conda-forge": llama_server_from_conda_forge}))
    has_parser = install(
        "The spaCy parser",
        f"import {PARSER}; {PARSER}.load()",
        {
            "this machine": parser_from_base_python,
            "conda-forge": parser_from_conda_forge,
            "its makers": parser_from_makers,
        },
    )
    # Debian comes before conda-forge, whose one package holds all 500 MB of NLTK's data.
    has_wordnet = install(
        "WordNet",
        "from nltk.corpus import wordnet; assert wordnet.synsets('great')",
        {
            "this machine": wordnet_from_system,
            "Debian": wordnet_from_debian,
            "conda-forge": wordnet_from_conda_forge,
            "its makers": wordnet_from_makers,
        },
    )
    sys.exit(not (has_parser and has_wordnet))


if __name__ == "__main__":
    main()
