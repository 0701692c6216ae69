"""Makes a virtual environment that stands in for the Python which runs this script.

The arguments are the environment's directory, and that of sitecustomize.py. PATH has the
directories whose programs the environment's will come before.
"""

import glob
import os
import re
import shlex
import site
import sys
import venv

# These take sys.prefix for the installation that they manage.
MANAGERS = ("conda", "conda-env", "mamba")
# A Python with one of these prefixes shares it with the rest of the system.
SHARED_PREFIXES = ("/", "/usr", "/usr/local")


def make_environment(overlay, startup):
    """Makes the environment, with a .pth file that adds this Python's packages and has `site` import our module."""
    is_virtual = sys.prefix != sys.base_prefix
    venv.create(overlay, system_site_packages=not is_virtual or sys.base_prefix in site.PREFIXES, clear=True, symlinks=True)
    inherited = [path for path in site.getsitepackages([sys.prefix]) if is_virtual and os.path.isdir(path)]
    mapping = {name: value for name, value in os.environ.items() if name.startswith("AGENTSCTL_REDIRECT_")}
    statements = ["import os, site, sys", "os.environ.update(%a)" % mapping, "sys.path.insert(0, %a)" % startup]
    statements += ["site.addsitedir(%a)" % path for path in inherited]
    packages = glob.glob(os.path.join(glob.escape(overlay), "lib", "*", "site-packages"))[0]
    # .pth files are read by name. This one comes last, so that what a run installs comes before what it inherits.
    with open(os.path.join(packages, "~agentsctl.pth"), "w") as out:
        out.write("; ".join(statements) + "\n")


def is_this_python(path):
    """Two environments of one Python differ in the directory through which it is reached."""
    try:
        return os.path.samefile(path, sys.executable) and environment_of(path) == environment_of(sys.executable)
    except OSError:
        return False


def environment_of(python):
    prefix = os.path.dirname(os.path.dirname(python))
    return os.path.realpath(prefix) if os.path.exists(os.path.join(prefix, "pyvenv.cfg")) else None


def arguments_for(program):
    """Returns the arguments with which this Python does what the program does, or None."""
    if is_this_python(program):
        return []
    try:
        with open(program, "rb") as script:
            start = os.fsdecode(script.read(4096))
    except OSError:
        return None
    # Installers write the first form for a path that is long or has spaces.
    found = re.match(r"#!/bin/sh\n'''exec' [\"']?(.+?)[\"']?( -\S+)? \"\$0\"", start) or re.match(r"#! *(\S+)(.*)", start)
    if not found or not is_this_python(found.group(1)):
        return None
    return (found.group(2) or "").split() + [program]


def programs_on_path():
    """Returns the program that each name stands for."""
    programs = {}
    for directory in os.get_exec_path():
        for program in glob.glob(os.path.join(glob.escape(directory), "*")):
            if os.path.isfile(program) and os.access(program, os.X_OK):
                programs.setdefault(os.path.basename(program), program)
    return programs


def add_programs(overlay, has_own_prefix):
    """Adds a script for each program that runs this Python, and for its others, which some packages look for beside Python."""
    for name, program in programs_on_path().items():
        stand_in = os.path.join(overlay, "bin", name)
        arguments = None if name in MANAGERS else arguments_for(program)
        if os.path.lexists(stand_in):
            continue
        if arguments is not None:
            command = [os.path.join(overlay, "bin", "python")] + arguments
        elif has_own_prefix and os.path.dirname(program) == os.path.dirname(sys.executable):
            command = [program]
        else:
            continue
        with open(stand_in, "wb") as out:
            out.write(os.fsencode('#!/bin/sh\nexec %s "$@"\n' % " ".join(map(shlex.quote, command))))
        os.chmod(stand_in, 0o755)


def link_data(overlay):
    """Packages such as Jupyter look for their data below sys.prefix."""
    for name in "share", "etc":
        if os.path.isdir(os.path.join(sys.prefix, name)):
            os.symlink(os.path.join(sys.prefix, name), os.path.join(overlay, name))


def main(overlay, startup):
    has_own_prefix = sys.prefix not in SHARED_PREFIXES
    make_environment(overlay, startup)
    add_programs(overlay, has_own_prefix)
    if has_own_prefix:
        link_data(overlay)


main(*sys.argv[1:])
