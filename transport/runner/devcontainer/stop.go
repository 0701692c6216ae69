package devcontainer

import (
	"context"
	"errors"
	"time"
)

const stopLimit = 2 * time.Minute

// Stop stops a claim's containers. Finding none is a success.
func (e Engine) Stop(ctx context.Context, claim Claim) error {
	held, err := e.ownedContainers(ctx, claim)
	if err != nil {
		return err
	}
	return e.each(ctx, held.all(), "stop")
}

// Remove deletes a claim's containers, which have been stopped, and then its networks, volumes and images.
// Those are found without the containers, so a removal that was cut short can be repeated.
func (e Engine) Remove(ctx context.Context, claim Claim) error {
	held, err := e.ownedContainers(ctx, claim)
	if err != nil {
		return err
	}
	if err := errors.Join(e.removeEarlier(ctx, held.earlier), e.removeContainers(ctx, held.services), e.removeContainers(ctx, held.devcontainers)); err != nil {
		return err
	}
	return errors.Join(e.removeNetworks(ctx, claim.project()), e.removeVolumes(ctx, claim), e.removeImages(ctx, claim))
}

// removeContainers also removes the containers' anonymous volumes.
func (e Engine) removeContainers(ctx context.Context, ids []string) error {
	return e.each(ctx, ids, "rm", "-f", "-v")
}

// removeEarlier removes the containers of an earlier release. It leaves the project's named volumes and images, since the user's
// own checkout uses the same names.
func (e Engine) removeEarlier(ctx context.Context, held earlierContainers) error {
	if len(held.ids) == 0 {
		return nil
	}
	// The others are found through the devcontainer, so it goes last.
	err := e.removeContainers(ctx, held.ids[1:])
	if err == nil {
		err = e.removeContainers(ctx, held.ids[:1])
	}
	if err != nil || held.project == "" || held.shared {
		return err
	}
	return e.removeNetworks(ctx, held.project)
}

// each gives a command to the engine for each name, and goes on past failures.
func (e Engine) each(ctx context.Context, names []string, args ...string) (failures error) {
	for _, name := range names {
		if _, err := e.run(ctx, stopLimit, append(args, name)...); !errors.Is(err, ErrMissing) {
			failures = errors.Join(failures, err)
		}
	}
	return failures
}
