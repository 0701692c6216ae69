package devcontainer

import (
	"bytes"
	"context"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	json "github.com/go-json-experiment/json/v1"
	"github.com/tailscale/hujson"
)

// configFile is a folder's devcontainer.json, with its variables as they were written.
type configFile struct {
	// dir is where its relative paths begin, and top is the folder or its stand-in.
	dir, top string
	fields   map[string]json.RawMessage
	claim    Claim
	env      map[string]string
	// added are the mounts that the image and the Features add.
	added []mount
}

// readConfig reports false for a configuration that is missing or broken, which `up` will explain.
func (c CLI) readConfig(ctx context.Context, up Up) (configFile, bool) {
	for _, name := range configNames {
		file := filepath.Join(up.configFolder(), name)
		text, err := os.ReadFile(file)
		if err != nil {
			continue
		}
		config := configFile{dir: filepath.Dir(file), top: up.configFolder(), claim: up.Claim, env: variables(c.Engine.Env)}
		if json.Unmarshal(plainJSON(text), &config.fields) != nil {
			// The CLI tolerates more errors than our parser does. Ask the CLI, since we must check whatever it would start.
			_ = json.Unmarshal(c.readConfiguration(ctx, up.configFolder()), &config.fields)
		}
		return config, config.fields != nil
	}
	return configFile{}, false
}

// readConfiguration returns the configuration as the CLI reads it; nil if it cannot.
func (c CLI) readConfiguration(ctx context.Context, folder string) json.RawMessage {
	ctx, cancel := context.WithTimeout(ctx, answerLimit)
	defer cancel()
	printed, _ := command(ctx, c.Engine.Env, c.Program, "read-configuration", "--docker-path", c.Engine.Program, "--workspace-folder", folder).Output()
	var read struct{ Configuration json.RawMessage }
	_ = json.Unmarshal(printed, &read)
	return read.Configuration
}

// plainJSON drops the comments and the trailing commas that a devcontainer.json may have. It returns nil for one that is broken.
func plainJSON(text []byte) []byte {
	// Add a newline, in case the last line is a comment.
	plain, err := hujson.Standardize(append(bytes.TrimPrefix(text, []byte("\uFEFF")), '\n'))
	if err != nil {
		return nil
	}
	return plain
}

// decode gives the zero value for JSON that is missing or of another type, which `up` will explain.
func decode[T any](text json.RawMessage) (none T) {
	var value T
	if json.Unmarshal(text, &value) != nil {
		return none
	}
	return value
}

func field[T any](f configFile, key string) T { return decode[T](f.fields[key]) }

func encode[T string | []string | []json.RawMessage | map[string]json.RawMessage](value T) json.RawMessage {
	text, _ := json.Marshal(value) // None of these types can fail.
	return text
}

var hostVariable = regexp.MustCompile(`\$\{([A-Za-z]+)(?::([^:}]*))?(?::([^}]*))?\}`)

// expand fills in the variables that the CLI knows before there is a container.
func (f configFile) expand(text string) string {
	return hostVariable.ReplaceAllStringFunc(text, func(reference string) string {
		switch parts := hostVariable.FindStringSubmatch(reference); parts[1] {
		case "env", "localEnv":
			if value, set := f.env[parts[2]]; set {
				return value
			}
			return parts[3]
		case "localWorkspaceFolder":
			return f.claim.Folder
		case "localWorkspaceFolderBasename":
			return filepath.Base(f.claim.Folder)
		case "containerWorkspaceFolder":
			return f.workspaceFolder()
		case "containerWorkspaceFolderBasename":
			return path.Base(f.workspaceFolder())
		case "devcontainerId":
			return f.claim.devcontainerID()
		}
		return reference
	})
}

// workspaceFolder is the directory in the container that commands start in.
func (f configFile) workspaceFolder() string {
	written := field[string](f, "workspaceFolder")
	switch {
	case written != "" && !strings.Contains(written, "${containerWorkspaceFolder"): // It would refer to itself.
		return path.Clean(f.expand(written))
	case f.usesCompose():
		return "/"
	}
	return path.Join(defaultParent, filepath.Base(f.claim.Folder))
}

func (f configFile) usesCompose() bool {
	_, uses := f.fields["dockerComposeFile"]
	return uses
}

// arguments reads a string or a list of strings. A number in a list is read as its digits, as the CLI does.
func arguments(value json.RawMessage) (args []string) {
	if text := decode[*string](value); text != nil {
		return []string{*text}
	}
	for _, element := range decode[[]json.RawMessage](value) {
		if text := decode[*string](element); text != nil {
			args = append(args, *text)
		} else {
			args = append(args, string(element))
		}
	}
	return args
}

// texts is arguments with the variables filled in.
func (f configFile) texts(value json.RawMessage) (texts []string) {
	for _, text := range arguments(value) {
		texts = append(texts, f.expand(text))
	}
	return texts
}
