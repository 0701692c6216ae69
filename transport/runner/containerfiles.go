package runner

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	json "github.com/go-json-experiment/json/v1"

	"agentsctl/domain/container"
	"agentsctl/transport/runner/devcontainer"
	"agentsctl/transport/runner/disk"
)

// writerSuffix ends the name of the file in containersDir that holds a folder's writer record.
const writerSuffix = ".writer"

const reclaimTries = 3

// engineVariables are those by which a client finds its engine. None holds a secret.
var engineVariables = []string{
	"PATH", "HOME", "XDG_RUNTIME_DIR", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "DBUS_SESSION_BUS_ADDRESS",
	"DOCKER_HOST", "DOCKER_CONTEXT", "DOCKER_CONFIG", "DOCKER_CERT_PATH", "DOCKER_TLS_VERIFY",
	"CONTAINER_HOST", "CONTAINER_CONNECTION", "CONTAINERS_CONF", "CONTAINERS_STORAGE_CONF",
}

// saysDenied matches git's messages about file permissions, but not a remote's "Permission denied (publickey)".
var saysDenied = regexp.MustCompile(`(?im)permission denied$|insufficient permission|operation not permitted`)

// writer records that a container can write in a folder, with the engine and image needed to reclaim the files that it wrote. The
// calls that need those files carry no Tools, and may arrive before any call that does.
type writer struct {
	Engine string   `json:"engine"`
	Env    []string `json:"env,omitempty"`
	Image  string   `json:"image"`
	// First is when one of our containers could first write there.
	First time.Time `json:"first"`
	// Since is when the last container started. It is zero once that container has stopped and root's files have been reclaimed.
	Since time.Time `json:"since,omitzero"`
}

// scope says whose files a reclaim takes.
type scope int

const (
	// ofRoot reclaims only root's files. That is always safe, since root keeps its access.
	ofRoot scope = iota
	// ofAnyone reclaims every user's files. That can lock a service out of its data, so it is used only when
	// files are in the way.
	ofAnyone
)

func (r *root) writerFile(folder string) string {
	return r.path(containersDir, devcontainer.NewOwner(devcontainer.Resolve(folder))+writerSuffix)
}

func (r *root) readWriter(folder string) (w writer, found bool) {
	data, err := os.ReadFile(r.writerFile(folder))
	found = err == nil && json.Unmarshal(data, &w) == nil
	return w, found
}

// noteWriter records that a container can write in a folder. It keeps the times of an earlier record.
func (r *root) noteWriter(folder string, engine devcontainer.Engine, image string, since time.Time) error {
	earlier, found := r.readWriter(folder)
	if image == "" || found && !earlier.Since.IsZero() && earlier.Image == image && earlier.Engine == engine.Program {
		return nil
	}
	// A file's times come from a coarser clock than ours.
	since = since.Add(-time.Second)
	w := writer{Engine: engine.Program, Image: image, First: cmp.Or(earlier.First, since), Since: cmp.Or(earlier.Since, since)}
	for _, pair := range engine.Env {
		if name, _, _ := strings.Cut(pair, "="); slices.Contains(engineVariables, name) {
			w.Env = append(w.Env, pair)
		}
	}
	return r.writeWriter(folder, w)
}

func (r *root) writeWriter(folder string, w writer) error {
	data, err := json.Marshal(w)
	if err != nil {
		return err
	}
	lock, err := disk.Lock(r.path(containersDir, writerSuffix+lockSuffix))
	if err != nil {
		return err
	}
	defer lock.Close()
	return r.withReserve(func() error { return disk.Replace(r.writerFile(folder), data) })
}

func (r *root) forgetWriter(folder string) {
	_ = os.Remove(r.writerFile(folder)) // Most folders have none.
}

// isSandbox reports whether a folder is a sandbox that we made, and not a user's directory.
func (r *root) isSandbox(folder string) bool {
	return filepath.Dir(devcontainer.Resolve(folder)) == devcontainer.Resolve(r.path(workspacesDir))
}

// writerOf returns a folder's writer, and whether a container may have left files there that we cannot change. It also handles a
// sandbox whose container was last started by a release that wrote no writer record.
func (s *Service) writerOf(folder string) (writer, bool) {
	if os.Geteuid() <= 0 { // Nothing is in root's way, and Windows has no containers.
		return writer{}, false
	}
	if w, found := s.root.readWriter(folder); found || !s.root.isSandbox(folder) {
		return w, found
	}
	record, err := s.root.readContainer(container.SandboxPrefix + filepath.Base(folder))
	if err != nil || record.Container.Image == "" {
		return writer{}, false
	}
	tools := s.tools.Load()
	if tools == nil {
		tools = &Tools{}
	}
	engine, err := s.engine(*tools)
	return writer{Engine: engine.Program, Env: engine.Env, Image: record.Container.Image}, err == nil
}

// reclaim makes this user the owner of what containers wrote in a folder.
func (s *Service) reclaim(folder string, whose scope) error {
	w, written := s.writerOf(folder)
	if !written || whose == ofRoot && w.Since.IsZero() {
		return nil
	}
	request := devcontainer.Reclaim{
		Folder: devcontainer.Resolve(folder), Image: w.Image, Reference: s.root.path(containersDir, "empty"), RootsOnly: whose == ofRoot,
	}
	switch {
	case s.root.isSandbox(folder):
	case whose == ofRoot:
		request.Since = w.Since
	default:
		request.Since = w.First
	}
	if err := disk.MakeDir(request.Reference); err != nil {
		return err
	}
	engine := devcontainer.Engine{Program: w.Engine, Env: s.environ(Environment{}, w.Env...)}
	var err error
	// A file that is deleted meanwhile makes an attempt fail, so each attempt searches again.
	for range reclaimTries {
		foreign := request.Find()
		if !foreign.Any() {
			return nil
		}
		if err = engine.Reclaim(s.ctx, request, foreign); err == nil {
			return nil
		}
	}
	return err
}

// reclaimFromRoot is called before work on the host. It ignores errors, since that work reports any file that
// is still in its way.
func (s *Service) reclaimFromRoot(folder string) { _ = s.reclaim(folder, ofRoot) }

// reclaimAtStop reclaims root's files for the last time until a container starts again. Files that root writes in between do not
// come from our containers.
func (s *Service) reclaimAtStop(folder string) {
	w, found := s.root.readWriter(folder)
	if err := s.reclaim(folder, ofRoot); found && err == nil {
		w.Since = time.Time{}
		_ = s.root.writeWriter(folder, w) // If this fails, the folder is only searched again.
	}
}

// despiteContainers calls work. If work is denied access in a folder that a container wrote to, it reclaims
// the files and calls work again.
func (s *Service) despiteContainers(folder string, work func() error) error {
	_, written := s.writerOf(folder) // Check first: removing a container during the work may reclaim its files and delete the record.
	failure := work()
	if !written || failure == nil || !errors.Is(failure, os.ErrPermission) && !saysDenied.MatchString(failure.Error()) {
		return failure
	}
	if err := s.reclaim(folder, ofAnyone); err != nil {
		return errors.Join(failure, err)
	}
	return work()
}
