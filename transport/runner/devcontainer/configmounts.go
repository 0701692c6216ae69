package devcontainer

import (
	"path"
	"path/filepath"
	"regexp"
	"strings"

	json "github.com/go-json-experiment/json/v1"
)

// writtenMount is an entry of `mounts`, as the value of a --mount.
type writtenMount string

func (w *writtenMount) UnmarshalJSON(data []byte) error {
	var parts struct{ Type, Source, Target string } // The CLI passes on only these fields.
	if json.Unmarshal(data, &parts) != nil {
		return json.Unmarshal(data, (*string)(w))
	}
	*w = writtenMount(mount{Type: parts.Type, Source: parts.Source, Destination: parts.Target, RW: true}.option())
	return nil
}

// read parses a mount whose variables are not yet expanded.
func (f configFile) read(written string, parse func(string) mount) mount {
	m := parse(f.expand(written))
	m.relative = strings.HasPrefix(parse(written).Source, "${localWorkspaceFolder}")
	return m
}

// listedMounts returns the entries of `mounts`, and the mounts that the image and the Features add.
func (f configFile) listedMounts() (mounts []askedMount) {
	entries := field[[]json.RawMessage](f, "mounts")
	for i, entry := range entries {
		mounts = append(mounts, askedMount{f.read(string(decode[writtenMount](entry)), parseMount), func(m mount) {
			entries[i] = encode(m.option())
			f.fields["mounts"] = encode(entries)
		}})
	}
	for _, added := range f.added {
		mounts = append(mounts, askedMount{added, func(narrowed mount) {
			// The configuration cannot remove such a mount, but its own mount at the same target overrides it.
			entries = append(entries, encode(mount{Type: typeVolume, Destination: added.Destination, RW: true}.option()))
			if narrowed.Type == typeBind {
				entries = append(entries, encode(narrowed.option()))
			}
			f.fields["mounts"] = encode(entries)
		}})
	}
	return mounts
}

// mountFlag matches an engine's option that mounts something, and its value if that is in the same argument.
var mountFlag = regexp.MustCompile(`(?s)^(?:(--mount|--volume|--volumes-from)(?:=(.*))?|(-[ditPq]*v)=?(.*))$`)

// mountSpec returns the mounts of a configuration without Compose. Call mountWorkspace first.
func (f configFile) mountSpec() mountSpec {
	folder := f.claim.Folder
	b := mountSpec{name: containerName(""), workspaceFolder: f.workspaceFolder()}
	b.mounts = f.listedMounts()
	if written := field[*string](f, "workspaceMount"); written != nil {
		b.mounts = append(b.mounts, askedMount{f.read(*written, parseMount), func(m mount) { f.fields["workspaceMount"] = encode(m.option()) }})
	} else {
		b.mounts = append(b.mounts, askedMount{mount: mount{Type: typeBind, Source: folder, Destination: path.Join(defaultParent, filepath.Base(folder)), RW: true}})
	}

	args := arguments(f.fields["runArgs"])
	for i := 0; i < len(args); i++ {
		parts := mountFlag.FindStringSubmatch(args[i])
		if parts == nil {
			parts = mountFlag.FindStringSubmatch(f.expand(args[i])) // A variable may hold the whole option.
		}
		if parts == nil {
			continue
		}
		flag, value := parts[1]+parts[3], parts[2]+parts[4]
		prefix := flag + "="
		if value == "" && i+1 < len(args) {
			i++
			prefix, value = "", args[i]
		}
		at := i
		rewrite := func(value string) {
			args[at] = prefix + value
			f.fields["runArgs"] = encode(args)
		}
		switch flag {
		case "--volumes-from":
			b.volumesFrom = append(b.volumesFrom, f.expand(value))
		case "--mount":
			b.mounts = append(b.mounts, askedMount{f.read(value, parseMount), func(m mount) { rewrite(m.option()) }})
		default:
			asked := parseVolume(f.expand(value))
			asked.relative = strings.HasPrefix(value, "${localWorkspaceFolder}")
			b.mounts = append(b.mounts, askedMount{asked, func(m mount) { rewrite(asVolume(m, f.expand(value))) }})
		}
	}
	for i, asked := range b.mounts {
		b.mounts[i].mount = asked.from(folder)
	}
	return b
}

// asVolume returns the value of a --volume for a mount, with the options of the one that it replaces.
func asVolume(m mount, replaced string) string {
	if m.Type != typeBind {
		return m.Destination
	}
	parts := strings.SplitN(replaced, ":", 3)
	return strings.Join(append([]string{m.Source, m.Destination}, parts[min(2, len(parts)):]...), ":")
}
