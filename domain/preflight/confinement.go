package preflight

// Confinement is what a terminal has found by running a command under each mechanism.
type Confinement struct {
	// Level names the mechanisms that work, and what they leave open. If none works, it is empty and Lacks says why.
	Level, Lacks string
	// CLIsCan says that agents' own sandboxes are used where none works.
	CLIsCan bool
}

// Finding is not a failure even where nothing confines. The probe of each agent that needs confinement fails instead.
func (c Confinement) Finding() Finding {
	const subject = "confinement"
	switch {
	case c.Level != "":
		return Passed(subject, c.Level)
	case c.CLIsCan:
		return Finding{subject, Absent, "only the agent CLIs' own sandboxes: " + c.Lacks,
			"A script cannot be confined there. Give the check of an agent's step `verify_permissions: full`, or use a container."}
	}
	return Finding{subject, Absent, "none: " + c.Lacks, "Allow user namespaces or Landlock there, use a container, or give agents `permissions: full`."}
}
