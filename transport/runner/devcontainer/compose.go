package devcontainer

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

const projectVariable = "COMPOSE_PROJECT_NAME="

// isolateCompose adds a last Compose file to the configuration, for what a project's name does not keep apart.
func (c CLI) isolateCompose(ctx context.Context, up Up, config configFile) error {
	if err := c.initialize(ctx, up, config); err != nil {
		return err
	}
	files, options := config.composeFiles()
	model, err := c.readCompose(ctx, up, options)
	if err != nil {
		return err
	}
	c.markRelative(ctx, up, model, options)
	override := model.rename(up.project())
	if err := c.Engine.confine(ctx, up, model.blueprints(override, config, filepath.Dir(files[0])), true); err != nil {
		return err
	}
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
	// A Compose that is too old to take a list away may pass over the request.
	if model, err = c.readCompose(ctx, up, append(options, "-f", file)); err == nil && model.tagged() != "" {
		return fmt.Errorf("the build of the service %s has tags, which would be taken from your own images, and the terminal's Compose cannot leave them out; "+
			"install a later Docker Compose there, or remove build.tags", model.tagged())
	}
	return err
}

// markRelative tells a relative path that leads out of our root from a directory that is named outright, such as HOME.
func (c CLI) markRelative(ctx context.Context, up Up, model composeModel, options []string) {
	var written *composeModel
	for name, service := range model.Services {
		for i, volume := range service.Volumes {
			if m := (mount{Type: volume.Type, Source: unescape(volume.Source)}); !up.Private || !m.surrounds(up.Folder) || up.showsOthers(m) {
				continue
			}
			if written == nil {
				// It would look for env files in the wrong place. With a Compose that lacks these flags, the mount stays.
				read, _ := c.readCompose(ctx, up, options, "--no-path-resolution", "--no-env-resolution")
				written = &read
			}
			service.Volumes[i].relative = slices.ContainsFunc(written.Services[name].Volumes, func(other composeMount) bool {
				return other.Target == volume.Target && strings.HasPrefix(other.Source, ".")
			})
		}
	}
}

// initialize runs the initializeCommand in the CLI's stead, since it often writes what the Compose files read.
func (c CLI) initialize(ctx context.Context, up Up, config configFile) error {
	const key = "initializeCommand"
	commands := field[map[string]json.RawMessage](config, key)
	if commands == nil {
		commands = map[string]json.RawMessage{"": config.fields[key]}
	}
	delete(config.fields, key)
	for _, name := range slices.Sorted(maps.Keys(commands)) {
		argv := config.texts(commands[name])
		if decode[*string](commands[name]) != nil {
			argv = []string{shell, "-c", argv[0]}
		}
		if len(argv) == 0 {
			continue
		}
		// The shell finds the program on the terminal's PATH, which is not this process's.
		if err := c.runLogged(ctx, up, nil, up.composeEnv(), shell, slices.Concat([]string{"-c", `exec "$@"`, scriptName}, argv)...); err != nil {
			return c.explain(ctx, up, outcome{Description: "The initializeCommand in the devcontainer.json failed."})
		}
	}
	return nil
}

var composeFileLine = regexp.MustCompile(`(?m)^COMPOSE_FILE=(.+)$`)

// composeFiles returns the files that the CLI would use, and Compose's options for them.
func (f configFile) composeFiles() (files, options []string) {
	dir := f.dir
	if files = f.texts(f.fields["dockerComposeFile"]); len(files) == 0 {
		dir = f.claim.Folder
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
func (c CLI) readCompose(ctx context.Context, up Up, options []string, flags ...string) (model composeModel, err error) {
	program, args := c.Engine.Program, []string{"compose"}
	version, err := c.Engine.run(ctx, answerLimit, "compose", "version", "--short")
	if err != nil {
		var found bool
		if program, found = findProgram("docker-compose", c.Engine.Env); !found {
			return model, fmt.Errorf("devcontainer.json uses Compose, and the terminal has neither `%s compose` nor docker-compose; install one there", filepath.Base(c.Engine.Program))
		}
		args = nil
		version, _ = Engine{program, c.Engine.Env}.run(ctx, answerLimit, "version", "--short") // One that is broken fails below, and says why.
	}
	if !strings.HasPrefix(version, "1.") {
		args = append(args, "--profile", "*")
	}
	var printed strings.Builder
	if err := c.runLogged(ctx, up, &printed, up.composeEnv(), program, slices.Concat(args, options, []string{"config"}, flags)...); err != nil {
		return model, c.explain(ctx, up, outcome{Description: "Compose cannot read its files."})
	}
	if yaml.Unmarshal([]byte(printed.String()), &model) != nil { // The error would quote values, which may be secret.
		return model, errors.New("`compose config` did not answer as Docker Compose does; install that on the terminal")
	}
	return model, nil
}
