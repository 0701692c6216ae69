package testbed

// These types repeat the CLI's JSON on purpose. Scripts rely on its names, so
// renaming one in the product must break a test.
type (
	// Plan is the JSON of `run`, `plan show`, `wait` and `resume`.
	Plan struct {
		ID                string `json:"id"`
		Name              string `json:"name"`
		Phase             string `json:"phase"`
		State             string `json:"state"`
		Paused            bool   `json:"paused"`
		Interrupted       bool   `json:"interrupted"`
		Error             string `json:"error"`
		Waiting           string `json:"waiting"`
		Needs             string `json:"needs"`
		Terminal          string `json:"terminal"`
		Sandbox           string `json:"sandbox"`
		TotalSteps        int    `json:"total_steps"`
		LastCompletedStep int    `json:"last_completed_step"`
		LastCheckpointID  string `json:"last_checkpoint_id"`
		Usage             Usage  `json:"usage"`
		Steps             []Step `json:"steps"`
	}

	// Step is an element of Plan.Steps.
	Step struct {
		Name        string `json:"name"`
		DecisionID  string `json:"decision_id"`
		State       string `json:"state"`
		Message     string `json:"message"`
		Skipped     bool   `json:"skipped"`
		Failure     string `json:"failure"`
		Usage       Usage  `json:"usage"`
		ContainerID string `json:"container_id"`
		Image       string `json:"image"`
		TimedOut    bool   `json:"timed_out"`
	}

	// Usage is what a plan or a step consumed.
	Usage struct {
		InputTokens  int      `json:"input_tokens"`
		OutputTokens int      `json:"output_tokens"`
		CostUSD      *float64 `json:"cost_usd"`
	}

	// ResumePreview is the JSON of `plan resume --dry-run`.
	ResumePreview struct {
		Eligible     bool   `json:"eligible"`
		Reason       string `json:"reason"`
		NextStep     int    `json:"next_step"`
		TotalSteps   int    `json:"total_steps"`
		DecisionID   string `json:"decision_id"`
		CheckpointID string `json:"checkpoint_id"`
	}

	// Checkpoint is an element of `checkpoint list`.
	Checkpoint struct {
		ID        string `json:"id"`
		Kind      string `json:"kind"`
		Phase     string `json:"phase"`
		Step      int    `json:"step"`
		CreatedAt string `json:"created_at"`
		Files     int    `json:"files"`
		Bytes     int    `json:"bytes"`
	}

	// RolledBack is the JSON of `plan rollback`.
	RolledBack struct {
		CheckpointID     string   `json:"checkpoint_id"`
		UndoCheckpointID string   `json:"undo_checkpoint_id"`
		Restored         []string `json:"restored"`
		Removed          []string `json:"removed"`
		Kept             []string `json:"kept"`
	}

	// Event is an element of `events`.
	Event struct {
		Seq     int    `json:"seq"`
		Owner   string `json:"owner"`
		Type    string `json:"type"`
		Message string `json:"message"`
	}

	// Status is the JSON of `status`.
	Status struct {
		Inflight   []Flight   `json:"inflight"`
		Launching  []Flight   `json:"launching"`
		Down       []string   `json:"down"`
		Terminals  []Terminal `json:"terminals"`
		Errors     []string   `json:"errors"`
		Controller struct {
			PID      int  `json:"pid"`
			OnDemand bool `json:"on_demand"`
		} `json:"controller"`
	}

	// Terminal is an element of Status.Terminals.
	Terminal struct {
		Name  string `json:"name"`
		State string `json:"state"`
	}

	// ClusterStatus is the JSON of `cluster status`.
	ClusterStatus struct {
		Leader   string       `json:"leader"`
		Nodes    []NodeStatus `json:"nodes"`
		Warnings []string     `json:"warnings"`
	}

	// NodeStatus is an element of ClusterStatus.Nodes.
	NodeStatus struct {
		Name      string `json:"name"`
		Address   string `json:"address"`
		Role      string `json:"role"`
		Reachable bool   `json:"reachable"`
		Applied   uint64 `json:"applied"`
	}

	// Issue is the JSON of `issue show`, and an element of `issue list`.
	Issue struct {
		Key       string `json:"key"`
		Title     string `json:"title"`
		State     string `json:"state"`
		Waiting   Why    `json:"waiting"`
		Terminal  string `json:"terminal"`
		Workspace string `json:"workspace"`
		Run       string `json:"run"`
		Runs      int    `json:"runs"`
		Outbox    int    `json:"outbox"`
		Usage     Usage  `json:"usage"`
		History   []struct {
			Run   string `json:"run"`
			Tag   string `json:"tag"`
			Usage Usage  `json:"usage"`
		} `json:"history"`
		PullRequest struct {
			URL   string `json:"url"`
			State string `json:"state"`
		} `json:"pull_request"`
	}

	// Day is an element of `project usage`.
	Day struct {
		Runs  int   `json:"runs"`
		Usage Usage `json:"usage"`
	}

	// Resource is the JSON of `resource show`, and an element of `resource list`.
	Resource struct {
		Name        string `json:"name"`
		Type        string `json:"type"`
		State       string `json:"state"`
		Error       string `json:"error"`
		ContainerID string `json:"container_id"`
		Session     string `json:"session"`
		Transitions []struct {
			From string `json:"from"`
			To   string `json:"to"`
			At   string `json:"at"`
		} `json:"transitions"`
	}

	// Why is the JSON of `issue why`.
	Why struct {
		Reason string `json:"reason"`
		Detail string `json:"detail"`
		Remedy string `json:"remedy"`
	}

	// Flight is a run that holds a slot.
	Flight struct {
		Run      string `json:"run"`
		Terminal string `json:"terminal"`
	}

	// Finding is an element of `terminal check`.
	Finding struct {
		Subject string `json:"subject"`
		Outcome string `json:"outcome"`
		Detail  string `json:"detail"`
		Remedy  string `json:"remedy"`
	}

	// Kept is an element of `terminal kept`.
	Kept struct {
		Owner     string `json:"owner"`
		Workspace string `json:"workspace"`
		Reason    string `json:"reason"`
	}
)
