package devcontainer

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"
)

const (
	folderLabel  = "devcontainer.local_folder"
	projectLabel = "com.docker.compose.project"
	// replicaLabel is on Compose's containers alone. projectLabel also comes with any image that it built.
	replicaLabel = "com.docker.compose.container-number"

	stopLimit = 2 * time.Minute
)

// Stop stops, and with remove deletes, a folder's devcontainers and the other services
// of their Compose projects. id names one more, or is empty. Finding none is a success.
func (e Engine) Stop(ctx context.Context, folder, id string, remove bool) error {
	ids, projects, err := e.belongingTo(ctx, folder, id)
	if err != nil {
		return err
	}
	var failures []error
	for _, id := range ids {
		_, err := e.run(ctx, stopLimit, "stop", id)
		if err == nil && remove {
			_, err = e.run(ctx, stopLimit, "rm", "-f", "-v", id)
		}
		if !errors.Is(err, ErrMissing) {
			failures = append(failures, err)
		}
	}
	if remove {
		e.removeNetworks(ctx, projects)
	}
	return errors.Join(failures...)
}

func (e Engine) belongingTo(ctx context.Context, folder, known string) (ids, projects []string, err error) {
	if ids, err = e.labelled(ctx, folderLabel, folder); err != nil {
		return nil, nil, err
	}
	if known != "" && !slices.Contains(ids, known) {
		ids = append(ids, known)
	}
	for _, id := range slices.Clone(ids) {
		details, err := e.Inspect(ctx, id)
		if err != nil && !errors.Is(err, ErrMissing) {
			return nil, nil, err
		}
		project := details.Config.Labels[projectLabel]
		if project == "" || details.Config.Labels[replicaLabel] == "" {
			continue
		}
		services, err := e.labelled(ctx, projectLabel, project)
		if err != nil {
			return nil, nil, err
		}
		projects = append(projects, project)
		ids = append(ids, slices.DeleteFunc(services, func(id string) bool { return slices.Contains(ids, id) })...)
	}
	return ids, projects, nil
}

// removeNetworks frees address ranges, of which an engine has few. One that is still in use stays.
func (e Engine) removeNetworks(ctx context.Context, projects []string) {
	for _, project := range projects {
		networks, _ := e.run(ctx, answerLimit, "network", "ls", "-q", "--filter", "label="+projectLabel+"="+project)
		for network := range strings.FieldsSeq(networks) {
			_, _ = e.run(ctx, answerLimit, "network", "rm", network)
		}
	}
}
