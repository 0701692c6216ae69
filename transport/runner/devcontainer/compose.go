package devcontainer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

const projectVariable = "COMPOSE_PROJECT_NAME="

// isolateCompose appends an override file to the configuration's Compose files, to isolate what a separate project name does not.
func (c CLI) isolateCompose(ctx context.Context, up Up, config *configFile) error {
	if err := c.initialize(ctx, up, *config, up.composeEnv()); err != nil {
		return err
	}
	files, options := config.composeFiles()
	model, err := c.readCompose(ctx, up, options)
	if err != nil {
		return err
	}
	model.leaveStandIn(up)
	if err := c.markRelative(ctx, up, model, options); err != nil {
		return err
	}
	if up.needsAddedMounts() {
		config.added, err = c.addedMounts(ctx, up, *config, up.composeEnv())
		if err != nil {
			return err
		}
	}
	override := model.rename(up.project())
	projectDir, _ := up.fromFolder(filepath.Dir(files[0]))
	if err := c.Engine.confine(ctx, up, model.mountSpecs(override, *config, projectDir), true); err != nil {
		return err
	}
	model.overrideMoved(override)
	if !override.changesAnything() {
		return nil
	}
	file := up.scratchFile(composeSuffix)
	config.fields["dockerComposeFile"] = encode(append(files, file))
	text, err := yaml.Marshal(override)
	if err != nil {
		return err
	}
	if err := os.WriteFile(file, text, 0o600); err != nil || model.tagged() == "" {
		return err
	}
	// A Compose that is too old to reset a list may ignore the request, so check the result.
	if model, err = c.readCompose(ctx, up, append(options, "-f", file)); err == nil && model.tagged() != "" {
		return fmt.Errorf("the build of the service %s has tags, which would be taken from your own images, and the terminal's Compose cannot leave them out; "+
			"install a later Docker Compose there, or remove build.tags", model.tagged())
	}
	return err
}

// markRelative marks the mounts that lead out of our root by a relative path, as opposed to naming a directory such as HOME.
// Compose prints absolute paths, so we find the relative ones by seeing which change when the folder is in another place.
func (c CLI) markRelative(ctx context.Context, up Up, model composeModel, options []string) error {
	var moved *composeModel
	for name, service := range model.Services {
		for i, volume := range service.Volumes {
			if m := (mount{Type: volume.Type, Source: unescape(volume.Source)}); !up.Private || !m.surrounds(up.Folder) || up.showsOthers(m) {
				continue
			}
			if moved == nil {
				read, err := c.readComposeThroughLink(ctx, up, options)
				if err != nil {
					return err
				}
				moved = &read
			}
			service.Volumes[i].relative = !slices.ContainsFunc(moved.Services[name].Volumes, func(other composeMount) bool {
				return other.Target == volume.Target && other.Source == volume.Source
			})
		}
	}
	return nil
}

// readComposeThroughLink reads the files as if the folder were in another place. Compose joins paths without following links.
func (c CLI) readComposeThroughLink(ctx context.Context, up Up, options []string) (composeModel, error) {
	dir := up.scratchFile(linkSuffix)
	link := filepath.Join(dir, up.Folder)
	defer os.RemoveAll(dir)
	if err := errors.Join(os.RemoveAll(dir), os.MkdirAll(filepath.Dir(link), 0o700), os.Symlink(up.Folder, link)); err != nil {
		return composeModel{}, err
	}
	options = slices.Clone(options)
	for i, option := range options {
		if rest, within := below(option, up.Folder); within {
			options[i] = link + rest
		}
	}
	return c.readCompose(ctx, up, options)
}

var composeFileLine = regexp.MustCompile(`(?m)^COMPOSE_FILE=(.+)$`)

// composeFiles returns the files that the CLI would use, and Compose's options for them.
func (f configFile) composeFiles() (files, options []string) {
	dir := f.dir
	files = f.texts(f.fields["dockerComposeFile"])
	if len(files) == 0 {
		dir = f.top
		envFile := filepath.Join(dir, ".env")
		listed := f.env["COMPOSE_FILE"]
		if text, err := os.ReadFile(envFile); err == nil {
			options = []string{"--env-file", envFile}
			if line := composeFileLine.FindSubmatch(text); line != nil {
				listed = cmp.Or(listed, strings.TrimSpace(string(line[1])))
			}
		}
		files = filepath.SplitList(cmp.Or(listed, "docker-compose.yml"))
		const usualOverride = "docker-compose.override.yml"
		if _, err := os.Stat(filepath.Join(dir, usualOverride)); err == nil && listed == "" {
			files = append(files, usualOverride)
		}
	}
	for i, file := range files {
		if !filepath.IsAbs(file) {
			files[i] = filepath.Join(dir, file)
		}
		options = append(options, "-f", files[i])
	}
	return files, options
}

// readCompose asks the Compose that the CLI will use, so that variables, `extends` and `include` are resolved.
func (c CLI) readCompose(ctx context.Context, up Up, options []string) (model composeModel, err error) {
	program, args := c.Engine.Program, []string{"compose"}
	version, err := c.Engine.run(ctx, answerLimit, "compose", "version", "--short")
	if err != nil {
		var found bool
		program, found = findProgram("docker-compose", c.Engine.Env)
		if !found {
			return model, fmt.Errorf("devcontainer.json uses Compose, and the terminal has neither `%s compose` nor docker-compose; install one there", filepath.Base(c.Engine.Program))
		}
		args = nil
		version, _ = Engine{program, c.Engine.Env}.run(ctx, answerLimit, "version", "--short") // A broken docker-compose fails below, with a reason.
	}
	if !strings.HasPrefix(version, "1.") {
		args = append(args, "--profile", "*")
	}
	var printed strings.Builder
	if err := c.runLogged(ctx, up, &printed, up.composeEnv(), program, slices.Concat(args, options, []string{"config"})...); err != nil {
		return model, c.explain(ctx, up, outcome{Description: "Compose cannot read its files."})
	}
	if yaml.Unmarshal([]byte(printed.String()), &model) != nil { // The error would quote values, which may be secret.
		return model, errors.New("`compose config` did not answer as Docker Compose does; install that on the terminal")
	}
	return model, nil
}
