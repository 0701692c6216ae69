// Package schema holds the JSON Schemas of the plan and config files, for editors. They catch
// mistakes of shape; the parsers in domain remain the judges.
package schema

import _ "embed" // The schemas are generated ahead, so that agentsctl links no library for them.

//go:generate go run ./generate

// The names by which a YAML file's first line refers to them.
const (
	PlanFile   = "plan.schema.json"
	ConfigFile = "agents.schema.json"
)

var (
	// Plan is the schema of a plan file.
	//
	//go:embed plan.schema.json
	Plan string
	// Config is the schema of a config file.
	//
	//go:embed agents.schema.json
	Config string
)
