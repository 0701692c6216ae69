package devcontainer

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"agentsctl/domain/container"
	"agentsctl/transport/runner/disk"
)

// desktopPrefix is what Docker Desktop may put before the host's path of a bind.
const desktopPrefix = "/host_mnt"

// prove checks that workspaceFolder is the claim's folder or a part of it, and returns where the container
// sees that folder. The engine's list of mounts is not enough: the engine may be on another machine, or the
// mounted directory may have been replaced since.
func (e Engine) prove(ctx context.Context, claim Claim, details Details, user, workspaceFolder string) (container.Paths, error) {
	paths := container.Paths{Host: claim.Folder, Folder: workspaceFolder}
	actual := "not mounted from the host"
	if m, found := covering(details.Mounts, workspaceFolder); found && m.Type == typeBind {
		rest, _ := below(workspaceFolder, m.Destination)
		actual = "mounted from " + m.Source + rest + " of the engine's machine"
		source := Resolve(strings.TrimPrefix(m.Source, desktopPrefix))
		if _, within := below(source, claim.Folder); within {
			paths = container.Paths{Host: source, Folder: m.Destination}
		} else if name, around := below(claim.Folder, source); around {
			paths.Folder = path.Join(m.Destination, name)
		}
	}
	if rest, within := below(workspaceFolder, paths.Folder); within {
		same, err := e.sameDirectory(ctx, claim, details.ID, user, filepath.Join(paths.Host, rest), workspaceFolder)
		if same || err != nil {
			return paths, err
		}
	}
	return paths, errElsewhere(claim.Folder, workspaceFolder, actual, "no hook or step was run in it")
}

// sameDirectory reports whether a host directory and a container directory are the same. It compares inodes first, which writes
// nothing. Inodes differ across a virtual machine, so it then writes a file on the host and reads it in the container.
func (e Engine) sameDirectory(ctx context.Context, claim Claim, id, user, onHost, inside string) (bool, error) {
	ask := func(script, name string) (string, error) {
		printed, err := e.run(ctx, answerLimit, slices.Concat(execAs(user), []string{id, shell, "-c", script + " 2>/dev/null; :", scriptName, name})...)
		if err != nil {
			err = fmt.Errorf("cannot look at the container's folder %s: %w", inside, err)
		}
		return strings.TrimSpace(printed), err
	}
	info, err := os.Stat(onHost)
	if err != nil {
		return false, nil //nolint:nilerr // The container's folder is then some other directory.
	}
	if inode, err := ask(`stat -L -c %d:%i "$1"`, inside); err != nil || inode == disk.Inode(info) {
		return err == nil, err
	}
	// The name is fixed, so the next start removes a file that a crash has left.
	name, token := ".agentsctl-proof-"+claim.Owner, rand.Text()
	file := filepath.Join(onHost, name)
	_ = os.Remove(file)
	if err := writeNew(file, token); err != nil {
		return false, fmt.Errorf("cannot show that the container's folder is %s: %w", onHost, err)
	}
	seen, err := ask(`cat "$1"`, path.Join(inside, name))
	return seen == token, errors.Join(err, os.Remove(file))
}

// writeNew follows no link, and makes a file that any user of the container can read.
func writeNew(name, text string) error {
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteString(text)
	if err = errors.Join(err, file.Chmod(0o644), file.Close()); err != nil {
		return errors.Join(err, os.Remove(name))
	}
	return nil
}
