package devcontainer

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	json "github.com/go-json-experiment/json/v1"

	"agentsctl/transport/runner/disk"
)

// A start that must ignore the folder's setup reads a stand-in for the folder instead. The stand-in holds the accepted setup, and
// a copy of what builds read. The container still mounts the folder itself.

const standInSuffix = ".accepted"

// standInTop is the directory under which the stand-in has the folder's whole path. So it has the folder's name too, and a
// relative path that leaves it can be traced.
func (c Claim) standInTop() string { return filepath.Join(c.Scratch, c.Owner+standInSuffix) }

func (c Claim) standIn() string { return filepath.Join(c.standInTop(), c.Folder) }

// RemoveStandIn removes what a start has left for the claim's containers, which may mount a file of it.
func (c Claim) RemoveStandIn() error { return disk.RemoveAll(c.standInTop()) }

// configFolder is the directory from which the configuration is read.
func (up Up) configFolder() string {
	if up.Instead == nil {
		return up.Folder
	}
	return up.standIn()
}

// makeStandIn writes the stand-in afresh, with these directories of the folder.
func (up Up) makeStandIn(contexts []string) error {
	if err := errors.Join(up.RemoveStandIn(), os.MkdirAll(up.configFolder(), 0o700)); err != nil {
		return err
	}
	standIn, err := os.OpenRoot(up.configFolder())
	if err != nil {
		return err
	}
	defer standIn.Close()
	folder, err := os.OpenRoot(up.Folder)
	if err != nil {
		return err
	}
	defer folder.Close()
	for _, at := range slices.Sorted(maps.Keys(up.Instead.Files)) {
		if err := up.Instead.Files[at].write(standIn, at); err != nil {
			return err
		}
	}
	for _, dir := range contexts {
		if err := up.copyContext(folder, standIn, dir); err != nil {
			return err
		}
	}
	return up.dropAdded(standIn)
}

func (f SetupFile) write(dir *os.Root, at string) error {
	if err := dir.MkdirAll(path.Dir(at), 0o755); err != nil {
		return err
	}
	switch {
	case f.Unreadable:
		return nil
	case f.Target != "":
		return dir.Symlink(f.Target, at)
	case f.Executable:
		return dir.WriteFile(at, f.Content, 0o755)
	}
	return dir.WriteFile(at, f.Content, 0o644)
}

// copyContext copies a directory around the setup's files. It leaves out what it cannot read.
func (up Up) copyContext(folder, standIn *os.Root, dir string) error {
	return fs.WalkDir(folder.FS(), dir, func(at string, entry fs.DirEntry, unreadable error) error {
		if unreadable != nil {
			return nil //nolint:nilerr // The build says so if it needs the file.
		}
		there, missing := standIn.Lstat(at)
		switch {
		case missing == nil && entry.IsDir() && !there.IsDir():
			return fs.SkipDir
		case missing == nil:
			return nil
		case entry.IsDir():
			return standIn.MkdirAll(at, 0o755)
		case entry.Type() == fs.ModeSymlink:
			target, err := folder.Readlink(at)
			if err != nil {
				return err
			}
			return standIn.Symlink(target, at)
		case entry.Type().IsRegular():
			return copyFile(folder, standIn, at)
		}
		return nil
	})
}

// dropAdded removes each file that a copy has brought, and that a start would read if it existed, such as .env.
// One such file can hide others, so it goes on until it finds none.
func (up Up) dropAdded(standIn *os.Root) error {
	for {
		added := ReadSetup(Folder(up.configFolder())).Files
		maps.DeleteFunc(added, func(at string, _ SetupFile) bool {
			file, accepted := up.Instead.Files[at]
			return accepted && !file.Unreadable
		})
		if len(added) == 0 {
			return nil
		}
		for at := range added {
			if err := standIn.RemoveAll(at); err != nil {
				return err
			}
		}
	}
}

func copyFile(from, to *os.Root, at string) error {
	source, err := from.Open(at)
	if err != nil {
		return nil // The build says so if it needs the file.
	}
	defer source.Close()
	info, err := source.Stat()
	if err != nil {
		return err
	}
	target, err := to.OpenFile(at, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	return errors.Join(err, target.Chmod(info.Mode().Perm()), target.Close())
}

// fillFolder replaces the variable for the folder in some of the fields.
func (f configFile) fillFolder(folder string, keys ...string) {
	escaped := encode(folder)
	for _, key := range keys {
		if value, set := f.fields[key]; set {
			f.fields[key] = bytes.ReplaceAll(value, []byte(folderVariable), escaped[1:len(escaped)-1])
		}
	}
}

// readFromStandIn points at the stand-in the fields that we act on before the CLI does.
func (f configFile) readFromStandIn(up Up) {
	f.fillFolder(up.configFolder(), "initializeCommand", "dockerComposeFile")
}

var relativeSource = regexp.MustCompile(`(^|=)(\.\.?[/:,])`)

// mountTheFolder points at the folder all that the container keeps. The CLI would give it the stand-in.
func (f configFile) mountTheFolder(up Up) {
	if args := arguments(f.fields["runArgs"]); args != nil {
		for i, arg := range args {
			if isMountValue.MatchString(arg) {
				args[i] = relativeSource.ReplaceAllString(arg, "$1$"+folderVariable+"/$2")
				args[i] = strings.ReplaceAll(args[i], folderVariable, up.Folder)
			}
		}
		f.fields["runArgs"] = encode(args)
	}
	if added := slices.DeleteFunc(slices.Clone(f.added), func(m mount) bool { return !m.relative || m.surrounds(up.Folder) }); len(added) > 0 {
		entries := field[[]json.RawMessage](f, "mounts")
		for _, m := range added {
			entries = append(entries, encode(m.option()))
		}
		f.fields["mounts"] = encode(entries)
	}
	f.fillFolder(up.Folder, "mounts", "workspaceMount", "workspaceFolder", "containerEnv", "remoteEnv")
	if _, set := f.fields["workspaceMount"]; set || f.usesCompose() {
		return
	}
	top := up.Folder
	if !up.Confined {
		top = repositoryAround(up.Folder)
	}
	place := path.Join(defaultParent, filepath.Base(top))
	f.fields["workspaceMount"] = encode(bindOption(top, place))
	if _, set := f.fields["workspaceFolder"]; !set {
		rest, _ := below(up.Folder, top)
		f.fields["workspaceFolder"] = encode(place + rest)
	}
}

// repositoryAround returns the directory that the CLI mounts for a person's folder.
func repositoryAround(folder string) string {
	for dir := folder; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil {
			return dir
		}
	}
	return folder
}

// fromFolder turns a path that was reached from the stand-in into the one that the folder would have given.
func (up Up) fromFolder(source string) (string, bool) {
	rest, ofStandIn := below(source, up.standInTop())
	if !ofStandIn {
		return source, false
	}
	return "/" + strings.TrimPrefix(rest, "/"), true
}

// leaveStandIn gives the services' relative mounts their sources in the folder.
func (m composeModel) leaveStandIn(up Up) {
	for _, service := range m.Services {
		for i, volume := range service.Volumes {
			if source, moved := up.fromFolder(unescape(volume.Source)); moved {
				service.Volumes[i].Source, service.Volumes[i].moved = escape(source), true
			}
		}
	}
}

// overrideMoved adds to an override the mounts that leaveStandIn changed, unless it replaces them anyway.
func (m composeModel) overrideMoved(override composeOverride) {
	for name, service := range m.Services {
		for _, volume := range service.Volumes {
			sameTarget := func(other composeMount) bool { return other.Target == volume.Target }
			if volume.moved && !slices.ContainsFunc(override.service(name).Volumes, sameTarget) {
				override.service(name).Volumes = append(override.service(name).Volumes, volume)
			}
		}
	}
}
