package sources

const (
	// MaxSpares is how many spares a daemon keeps, for all repositories and agents together.
	MaxSpares = 4
	// SpareStage is the stage that a spare's worktree is in until a task takes it over. It is never committed.
	SpareStage = "spare"
)
