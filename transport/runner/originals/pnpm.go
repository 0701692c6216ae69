package originals

import (
	"encoding/hex"
	"os"
	"path/filepath"

	"go.yaml.in/yaml/v3"

	"agentsctl/domain/work"
)

// findPnpmStore returns the directory in which pnpm keeps each file under the hash of its content; empty if there is none.
func (p *Project) findPnpmStore() string {
	var record struct {
		StoreDir string `yaml:"storeDir"`
	}
	if err := yaml.Unmarshal(p.record(work.PnpmRecord), &record); err != nil || record.StoreDir == "" {
		return ""
	}
	// In a container, pnpm keeps its store in the workspace, and records it by the container's path.
	for _, store := range []string{filepath.Join(p.workspace, ".pnpm-store", filepath.Base(record.StoreDir)), record.StoreDir} {
		if _, err := os.Stat(filepath.Join(store, "files")); err == nil {
			return filepath.Join(store, "files")
		}
	}
	return ""
}

// isInPnpmStore is false for a package that pnpm installed but has since dropped from its store, as its manifest shows.
func (p *Project) isInPnpmStore(place work.PackagePlace) bool {
	if p.pnpmStore() == "" {
		return false
	}
	manifest, err := digestOfFile(filepath.Join(p.workspace, place.NodePackage, "package.json"))
	return place.PnpmEntry == "" || err != nil || p.fromPnpm(manifest) != nil
}

// fromPnpm returns the store's file for some content, or nil. A patch that went through a hard link into the store does not mislead
// it, since that file keeps the name of its old content.
func (p *Project) fromPnpm(content digest) os.FileInfo {
	name := hex.EncodeToString(content[:])
	for _, suffix := range []string{"", "-exec"} {
		if info, err := os.Stat(filepath.Join(p.pnpmStore(), name[:2], name[2:]+suffix)); err == nil {
			return info
		}
	}
	return nil
}
