package settings

import (
	"cmp"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/recoup/recoup/internal/model/commands"
	"github.com/recoup/recoup/internal/model/fixpolicy"
	"github.com/recoup/recoup/internal/model/models"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	recoveryv1 "github.com/recoup/recoup/pkg/api/recovery/v1"
)

// DefaultAttempts is how many fixes are tried unless a number is given.
const DefaultAttempts = 3

// PolicyRequest says how a red gate is fixed.
type PolicyRequest struct {
	// The fixer is the command With, or the model LLM, written NAME[:MODEL], or else the agent.
	With, LLM string
	// At most one of these names a reviewer.
	ReviewWith, ReviewAgent, ReviewLLM string
	// LLMURL is the address of an OpenAI-compatible API.
	LLMURL *string

	Attempts                  *int32
	GateTimeout, FixerTimeout *time.Duration

	// These are as in the contract's Policy.
	AutoConfirm, AllowTestEdits            bool
	FlakyFails, SkipRecheck, SkipRehearsal bool
}

func (req PolicyRequest) namesWorker() bool {
	return cmp.Or(req.With, req.LLM, req.ReviewWith, req.ReviewAgent, req.ReviewLLM) != ""
}

// completeGate gives a gate its timeout, and checks it.
func (req PolicyRequest) completeGate(gate *commonv1.Command) (*commonv1.Command, error) {
	limit, err := timeout(req.GateTimeout, "RECOUP_GATE_TIMEOUT")
	if err != nil {
		return nil, err
	}
	gate.Timeout = durationpb.New(limit)
	return gate, inField(FieldGate, commands.Check("gate", gate))
}

// policy returns a policy whose fixer is agent, unless the request names another.
func (f *File) policy(req PolicyRequest, agent *recoveryv1.AgentWorker) (*recoveryv1.Policy, error) {
	fixers := map[Field]bool{FieldWith: req.With != "", FieldLLM: req.LLM != ""}
	reviewers := map[Field]bool{
		FieldReviewWith:  req.ReviewWith != "",
		FieldReviewAgent: req.ReviewAgent != "",
		FieldReviewLLM:   req.ReviewLLM != "",
	}
	if err := cmp.Or(atMostOne(fixers), atMostOne(reviewers)); err != nil {
		return nil, err
	}
	attempts, err := parsed(req.Attempts, "RECOUP_ATTEMPTS", parseInt32, DefaultAttempts)
	if err != nil {
		return nil, err
	}
	if attempts < 1 || attempts > 32 { // The API would take 0 for the default.
		return nil, invalid(FieldAttempts, "the number of attempts must be 1 to 32")
	}
	var reviewAgent *recoveryv1.AgentWorker
	if req.ReviewAgent != "" {
		reviewAgent = &recoveryv1.AgentWorker{Agent: f.Agent(req.ReviewAgent)}
	}
	return fixpolicy.Complete(&recoveryv1.Policy{
		Fixer:          f.worker(req, req.With, req.LLM, agent),
		Reviewer:       f.worker(req, req.ReviewWith, req.ReviewLLM, reviewAgent),
		MaxAttempts:    attempts,
		AutoConfirm:    req.AutoConfirm,
		AllowTestEdits: req.AllowTestEdits,
		FlakyFails:     req.FlakyFails,
		SkipRecheck:    req.SkipRecheck,
		SkipRehearsal:  req.SkipRehearsal,
	})
}

func parseInt32(value string) (int32, error) {
	n, err := strconv.ParseInt(value, 0, 32)
	return int32(n), err
}

// worker returns the first of command, llm and agent that is given, or nil.
func (f *File) worker(req PolicyRequest, command, llm string, agent *recoveryv1.AgentWorker) *recoveryv1.Worker {
	limit := durationpb.New(commands.DefaultTimeout)
	if req.FixerTimeout != nil {
		limit = durationpb.New(*req.FixerTimeout)
	}
	switch {
	case command != "":
		line := &commonv1.Command{Line: command, Timeout: limit}
		return &recoveryv1.Worker{Kind: &recoveryv1.Worker_Command{Command: line}}
	case llm != "":
		model := &recoveryv1.ModelWorker{Model: f.model(req, llm), Timeout: limit}
		return &recoveryv1.Worker{Kind: &recoveryv1.Worker_Llm{Llm: model}}
	case agent != nil:
		agent.Timeout = limit
		return &recoveryv1.Worker{Kind: &recoveryv1.Worker_Agent{Agent: agent}}
	}
	return nil
}

// model reads NAME[:MODEL]. What names no provider is a model at LLMURL, colons and all.
func (f *File) model(req PolicyRequest, llm string) *commonv1.Model {
	name, id, _ := strings.Cut(llm, ":")
	m := f.LLM(name)
	switch {
	case m != nil:
	case slices.Contains(models.Presets(), strings.ToLower(name)):
		m = &commonv1.Model{Name: name}
	default:
		m, id = &commonv1.Model{Name: llm}, llm
		if os.Getenv("OPENAI_API_KEY") != "" {
			m.KeyVariable = "OPENAI_API_KEY"
		}
	}
	m.Model = cmp.Or(id, m.GetModel())
	// With two models the URL is the fixer's: a key must not go to another's provider.
	if llm == cmp.Or(req.LLM, req.ReviewLLM) || m.GetName() == id {
		m.BaseUrl = cmp.Or(text(req.LLMURL, "RECOUP_LLM_URL"), m.GetBaseUrl())
	}
	return m
}
