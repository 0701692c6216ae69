package devcontainer

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"path"
	"regexp"
	"slices"
	"strings"
)

// saysSettled matches an engine's message that something is already gone, or that somebody else's container needs it.
var saysSettled = regexp.MustCompile(`(?i)in use|being used|is using|dependent child|active endpoints|associated containers|no such|not known|not found`)

// release removes networks, volumes or images. It never forces, so one that is in use stays.
func (e Engine) release(ctx context.Context, names []string, args ...string) (failures error) {
	for _, name := range names {
		if _, err := e.run(ctx, stopLimit, append(args, name)...); err != nil && !saysSettled.MatchString(err.Error()) {
			failures = errors.Join(failures, err)
		}
	}
	return failures
}

func (e Engine) list(ctx context.Context, args ...string) ([]string, error) {
	printed, err := e.run(ctx, answerLimit, args...)
	return strings.Fields(printed), err
}

func (e Engine) removeNetworks(ctx context.Context, project string) error {
	networks, err := e.list(ctx, "network", "ls", "-q", "--filter", "label="+projectLabel+"="+project)
	return errors.Join(err, e.release(ctx, networks, "network", "rm"))
}

// removeVolumes removes the claim's volumes. It leaves a volume with a fixed name, since that is how a
// configuration asks for a shared volume.
func (e Engine) removeVolumes(ctx context.Context, claim Claim) error {
	volumes, err := e.list(ctx, "volume", "ls", "-q")
	id := claim.devcontainerID()
	volumes = slices.DeleteFunc(volumes, func(name string) bool {
		return !strings.Contains(name, claim.project()) && !strings.Contains(name, id) && !slices.Contains(claim.Volumes, name)
	})
	return errors.Join(err, e.release(ctx, volumes, "volume", "rm"))
}

// noteVolumes adds to the ledger the named volumes that do not exist yet.
func (e Engine) noteVolumes(ctx context.Context, claim Claim, names []string) error {
	if len(names) == 0 {
		return nil
	}
	existing, err := e.list(ctx, "volume", "ls", "-q")
	if err != nil {
		return err
	}
	for _, name := range names {
		if !slices.Contains(existing, name) && !slices.Contains(claim.Volumes, name) {
			claim.Volumes = append(claim.Volumes, name)
		}
	}
	return nil
}

// image is one name of an image. An image with no names is listed once, with an empty name.
type image struct{ id, name string }

func (e Engine) images(ctx context.Context) (all []image, err error) {
	rows, err := e.list(ctx, "images", "--all", "--no-trunc", "--format", "{{.ID}}={{.Repository}}:{{.Tag}}")
	for _, row := range rows {
		id, name, _ := strings.Cut(row, "=")
		if strings.Contains(name, "<none>") {
			name = ""
		}
		all = append(all, image{id, name})
	}
	return all, err
}

// namedAfter reports whether the CLI built the image from a folder, for us or for a person.
func (i image) namedAfter(folder string) bool {
	return strings.HasPrefix(path.Base(i.name), "vsc-") && strings.Contains(i.name, folderHash(folder))
}

func folderHash(folder string) string {
	sum := sha256.Sum256([]byte(folder))
	return hex.EncodeToString(sum[:])
}

func (c Claim) built(i image) bool {
	if i.namedAfter(c.standIn()) {
		return true
	}
	if i.namedAfter(c.Folder) {
		return c.Private || c.Surveyed && !slices.Contains(c.TheirImages, i.name)
	}
	return strings.HasPrefix(path.Base(i.name), c.project()+"-") || strings.HasPrefix(path.Base(i.name), c.project()+"_")
}

// superseded returns the ids of our builds that have no name left. A build that the user has named belongs to the user.
func (c Claim) superseded(all []image) (ids []string) {
	for _, i := range all {
		if i.name == "" && slices.Contains(c.Builds, i.id) {
			ids = append(ids, i.id)
		}
	}
	return ids
}

// noteImages records the existing images in the ledger before a start, which may build new ones. It also
// removes the builds that earlier starts replaced.
func (e Engine) noteImages(ctx context.Context, claim Claim) error {
	all, err := e.images(ctx)
	if err != nil {
		return err
	}
	_ = e.release(ctx, claim.superseded(all), "rmi") // They stay in the ledger, for the next try.
	var builds []string
	for _, i := range all {
		switch {
		case claim.built(i), slices.Contains(claim.Builds, i.id):
			builds = append(builds, i.id)
		case !claim.Surveyed && i.namedAfter(claim.Folder):
			claim.TheirImages = append(claim.TheirImages, i.name)
		}
	}
	slices.Sort(builds)
	claim.Builds, claim.Surveyed = slices.Compact(builds), true
	return nil
}

// removeImages removes the claim's images by name, since the build cache can give somebody else's image the
// same id. Pulled images are kept.
func (e Engine) removeImages(ctx context.Context, claim Claim) error {
	all, err := e.images(ctx)
	var names []string
	for _, i := range all {
		if claim.built(i) {
			names = append(names, i.name)
		}
	}
	// Remove longer names first. When the CLI builds one image on another, the new image has the base's name plus a suffix, and
	// must be removed before the base.
	slices.SortFunc(names, func(a, b string) int { return len(b) - len(a) })
	return errors.Join(err, e.release(ctx, slices.Concat(names, claim.superseded(all)), "rmi"))
}
