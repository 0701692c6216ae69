package main

import (
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	json "github.com/go-json-experiment/json/v1"
)

var errNoSuchContainer = errors.New("no such container")

// container has the shape that `inspect` prints.
type container struct {
	ID      string `json:"Id"`
	Name    string
	Created time.Time
	State   struct {
		Status  string
		Running bool
	}
	Config struct {
		Image, User, WorkingDir string
		Env                     []string
		Labels                  map[string]string
	}
	Mounts []mount
	// Due names the hooks that have yet to run, as the real CLI's markers do.
	Due []string
}

type mount struct{ Type, Source, Destination string }

func (c *container) start() { c.State.Status, c.State.Running = "running", true }

func (c *container) stop() {
	c.State.Status, c.State.Running = "exited", false
	killCommands(c.ID)
}

// store is a directory. It holds the containers, and in image.env what their environment starts as.
type store string

type containers []*container

// with runs work on the containers under a lock, and keeps what it made of them even if it then failed.
func (s store) with(work func(*containers) error) error {
	lock, err := os.Open(string(s))
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return err
	}
	path := filepath.Join(string(s), "containers.json")
	var all containers
	stored, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(stored, &all)
	}
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	failure := work(&all)
	changed, err := json.Marshal(all)
	if err != nil || slices.Equal(changed, stored) {
		return errors.Join(failure, err)
	}
	// Tests kill this program at any point.
	return errors.Join(failure, os.WriteFile(path+".new", changed, 0o600), os.Rename(path+".new", path))
}

// create returns a running container that has yet to be added.
func (s store) create(name, image string) (*container, error) {
	env, err := os.ReadFile(filepath.Join(string(s), "image.env"))
	id := make([]byte, 32)
	rand.Read(id)
	c := &container{ID: hex.EncodeToString(id), Name: name, Created: time.Now()}
	c.Config.Image, c.Config.WorkingDir, c.Config.Env = image, "/", strings.Split(string(env), "\n")
	c.start()
	return c, err
}

func (all containers) find(nameOrID string) (*container, error) {
	for _, c := range all {
		if nameOrID != "" && (c.Name == nameOrID || strings.HasPrefix(c.ID, nameOrID)) {
			return c, nil
		}
	}
	return nil, fmt.Errorf("no container with name or ID %q found: %w", nameOrID, errNoSuchContainer)
}

func (all *containers) remove(c *container) {
	c.stop()
	*all = slices.DeleteFunc(*all, func(other *container) bool { return other == c })
}
