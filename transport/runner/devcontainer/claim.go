package devcontainer

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	// ownerLabel is on each devcontainer that we make. folderLabel is also on the devcontainers that a user
	// makes from the same folder.
	ownerLabel  = "agentsctl.owner"
	folderLabel = "devcontainer.local_folder"

	projectLabel = "com.docker.compose.project"
	serviceLabel = "com.docker.compose.service"
	// replicaLabel is only on containers that Compose created. projectLabel is also inherited from any image that Compose built.
	replicaLabel = "com.docker.compose.container-number"
	// projectDirLabel is the directory of the file that a service was made from.
	projectDirLabel = "com.docker.compose.project.working_dir"
)

// Claim identifies the containers, networks, volumes and images that belong to one resource. Nothing outside
// a claim is started, stopped or removed.
type Claim struct {
	// Folder has been through Resolve.
	Folder string
	// Owner is from NewOwner.
	Owner string
	// Private says that Folder is a sandbox in our root, and not a person's directory.
	Private bool
	// Scratch is a private directory, for the files that a start writes.
	Scratch string
	// Ledger is updated by a start. The caller stores it.
	*Ledger
}

// Ledger lists the parts of a claim that have no label of ours.
type Ledger struct {
	// Earlier is set if a container was started for the folder by an earlier release, which set no labels.
	Earlier *Earlier `json:"earlier,omitempty"`
	// Surveyed says that TheirImages has been filled in. TheirImages are the images that the user had built
	// from the folder before our first start.
	Surveyed    bool     `json:"surveyed,omitempty"`
	TheirImages []string `json:"their_images,omitempty"`
	// Builds are the ids of our images, which lose their names when they are built again.
	Builds []string `json:"builds,omitempty"`
	// Volumes are named after the sandbox, and did not exist before it asked for them.
	Volumes []string `json:"volumes,omitempty"`
}

// Earlier records a start by an earlier release, which accepted any container that `up` returned.
type Earlier struct {
	ID string `json:"id,omitempty"`
	// Since is when the resource was first used. An older container is not ours.
	Since time.Time `json:"since"`
}

// NewOwner derives an Owner from parts. The result is deterministic, so containers can still be found if their record is lost.
func NewOwner(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return hex.EncodeToString(sum[:10])
}

// project is the name of the claim's Compose project.
func (c Claim) project() string { return "agentsctl-" + c.Owner }

// labels returns the labels by which the CLI finds our container and no other.
func (c Claim) labels() []string {
	return []string{ownerLabel + "=" + c.Owner, folderLabel + "=" + c.Folder}
}

// devcontainerID is the CLI's ${devcontainerId}, which the specification derives from the labels.
func (c Claim) devcontainerID() string {
	sum := sha256.Sum256(fmt.Appendf(nil, `{%q:%q,%q:%s}`, ownerLabel, c.Owner, folderLabel, strconv.Quote(c.Folder)))
	return fmt.Sprintf("%052s", new(big.Int).SetBytes(sum[:]).Text(32))
}

// ownedContainers are the containers of a claim.
type ownedContainers struct {
	// devcontainers have our label, and services are the rest of our Compose project.
	devcontainers, services []string
	earlier                 earlierContainers
}

// earlierContainers are the containers that a release without labels made, the devcontainer first.
type earlierContainers struct {
	ids []string
	// project is their Compose project, if any. shared says that somebody else also has containers in that project.
	project string
	shared  bool
}

func (h ownedContainers) all() []string {
	return slices.Concat(h.devcontainers, h.services, h.earlier.ids)
}

func (e Engine) ownedContainers(ctx context.Context, claim Claim) (h ownedContainers, err error) {
	h.devcontainers, err = e.labelled(ctx, ownerLabel+"="+claim.Owner)
	if err != nil {
		return h, err
	}
	h.services, err = e.labelled(ctx, projectLabel+"="+claim.project(), replicaLabel)
	if err != nil {
		return h, err
	}
	h.services = slices.DeleteFunc(h.services, func(id string) bool { return slices.Contains(h.devcontainers, id) })
	if claim.Earlier != nil {
		h.earlier, err = e.earlierContainers(ctx, claim)
	}
	return h, err
}

func (e Engine) earlierContainers(ctx context.Context, claim Claim) (h earlierContainers, err error) {
	candidates, err := e.inspectLabelled(ctx, folderLabel+"="+claim.Folder)
	if err != nil {
		return h, err
	}
	isNew := func(d Details) bool { return claim.Private || !d.Created.Before(claim.Earlier.Since) }
	for _, d := range candidates {
		if d.Config.Labels[ownerLabel] != "" || !isNew(d) || !claim.Private && d.ID != claim.Earlier.ID {
			continue
		}
		h.ids = append(h.ids, d.ID)
		if d.Config.Labels[replicaLabel] != "" {
			h.project = d.Config.Labels[projectLabel]
		}
	}
	if h.project == "" {
		return h, nil
	}
	services, err := e.inspectLabelled(ctx, projectLabel+"="+h.project, replicaLabel)
	for _, d := range services {
		_, ofFolder := below(Resolve(d.Config.Labels[projectDirLabel]), claim.Folder)
		switch {
		case slices.Contains(h.ids, d.ID):
		case ofFolder && isNew(d):
			h.ids = append(h.ids, d.ID)
		default:
			h.shared = true
		}
	}
	return h, err
}

func (e Engine) inspectLabelled(ctx context.Context, labels ...string) (found []Details, err error) {
	ids, err := e.labelled(ctx, labels...)
	if err != nil {
		return nil, err
	}
	for _, id := range ids {
		switch details, err := e.Inspect(ctx, id); {
		case err == nil:
			found = append(found, details)
		case !errors.Is(err, ErrMissing):
			return nil, err
		}
	}
	return found, nil
}

// InspectOfFolder is InspectRunning for a container that an earlier release accepted without checking its folder. A
// container that was made from another folder counts as not running, so that the resource gets its own.
func (e Engine) InspectOfFolder(ctx context.Context, id, folder string) (Details, error) {
	details, err := e.InspectRunning(ctx, id)
	if err == nil && details.Config.Labels[folderLabel] != folder {
		err = fmt.Errorf("%w for %s: it was made of another folder", ErrNotRunning, folder)
	}
	return details, err
}

// Image returns the image of the claim's devcontainer, or "" if there is no devcontainer.
func (e Engine) Image(ctx context.Context, claim Claim) (string, error) {
	held, err := e.ownedContainers(ctx, claim)
	ids := slices.Concat(held.devcontainers, held.earlier.ids)
	if err != nil || len(ids) == 0 {
		return "", err
	}
	details, err := e.Inspect(ctx, ids[0])
	return details.Config.Image, err
}
