"""Has Python import from a run's sandbox what is installed in place from its source.

agentsctl puts this file's directory first on a run's PYTHONPATH, and an overlay puts it on sys.path. Python imports it
after the .pth files, by which editable installs add their directories and finders.
It is written for Python 2.7 and 3, and imports only what `site` already has.
"""

import os
import sys


def names_of(path):
    return [os.path.normpath(path), os.path.realpath(path)]


def within(dirs, names):
    """Returns the first of names that lies in one of dirs, relative to that directory, or None."""
    for name in names:
        for top in dirs:
            top = os.path.join(top, "")
            if os.path.normcase(name + os.sep).startswith(os.path.normcase(top)):
                return name[len(top):]
    return None


def own_libraries(source):
    """Returns the directories in the source that this Python is installed in. The sandbox lacks them."""
    dirs = []
    for prefix in set(getattr(sys, name, sys.prefix) for name in ("prefix", "exec_prefix", "base_prefix", "real_prefix")):
        names = names_of(prefix)
        rest = within(source, names)
        if rest:
            dirs += names
        elif rest is not None:  # The environment was made by `python -m venv .`.
            dirs += [os.path.join(name, lib) for name in names for lib in ("lib", "lib64")]
    return dirs


class Mapping(object):
    def __init__(self, source, kept, sandbox):
        self.source = [os.path.normpath(name) for name in source]
        self.kept = [os.path.normpath(name) for name in kept] + own_libraries(self.source)
        self.sandbox = sandbox

    def move(self, path):
        if not isinstance(path, str) or not os.path.isabs(path):
            return path
        names = names_of(path)
        rest = within(self.source, names)
        if rest is None or within(self.kept, names) is not None:
            return path
        return os.path.normpath(os.path.join(self.sandbox, rest))

    def move_all(self, value, depth=2):
        """Returns a path moved, or a table after moving the paths in it. The depth bounds a table that holds itself."""
        if depth and isinstance(value, dict):
            for key in list(value):
                value[key] = self.move_all(value[key], depth - 1)
        elif isinstance(value, list):
            value[:] = [self.move(path) for path in value]
        elif isinstance(value, set):
            paths = [self.move(path) for path in value]
            value.clear()
            value.update(paths)
        return self.move(value)

    def linked_from(self, packages):
        """Returns the sandbox's directories for the packages that are links to the source, as `flit install --symlink` makes."""
        try:
            links = [(entry.name, os.readlink(entry.path)) for entry in os.scandir(packages) if entry.is_symlink()]
        except (OSError, AttributeError):  # Python 2 has no scandir.
            return []
        targets = [target for name, target in links if os.path.basename(target) == name and within(self.source, [target])]
        return [os.path.dirname(self.move(target)) for target in targets if self.move(target) != target]

    def apply(self):
        self.move_all(sys.path)
        for packages in [path for path in sys.path if path.endswith("-packages")]:
            at = sys.path.index(packages)
            sys.path[at:at] = self.linked_from(packages)
        for name, module in list(sys.modules.items()):
            if type(module) is not type(sys):  # Looking into a lazy module would load it.
                continue
            # A namespace package of the old kind is made by a .pth file.
            self.move_all(vars(module).get("__path__"))
            if name.startswith("__editable__"):  # These are the tables of setuptools.
                self.move_all(vars(module).get("MAPPING"))
                self.move_all(vars(module).get("NAMESPACES"))
        # The finders of other build backends, such as the one that Hatch and PDM share, hold their own tables.
        for finder in sys.meta_path:
            for name, value in list(getattr(finder, "__dict__", {}).items()):
                moved = self.move_all(value)
                if moved is not value:
                    setattr(finder, name, moved)


def main():
    here = os.path.normcase(os.path.dirname(os.path.abspath(__file__)))
    sys.path[:] = [path for path in sys.path if os.path.normcase(os.path.abspath(path)) != here]
    source, kept, sandbox = [os.environ.get("AGENTSCTL_REDIRECT_" + name) for name in ("FROM", "KEPT", "TO")]
    if source and kept and sandbox:  # A tool may pass on PYTHONPATH and nothing else.
        Mapping(source.split("\n"), kept.split("\n"), sandbox).apply()
    # The module that this one hides takes its place. If there is none, `site` expects the ImportError.
    this = sys.modules.pop(__name__)  # Python 2 empties a module that nothing refers to.
    __import__(this.__name__)


main()
