// Package llm has a model behind an OpenAI-compatible API fix or review code.
// The model runs nothing: it asks to see files and answers with edits, in JSON
// that is checked here, since not every provider has tools or a JSON mode.
package llm

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/recoup/recoup/internal/base/clip"
	"github.com/recoup/recoup/internal/base/proc"
	"github.com/recoup/recoup/internal/base/redact"
	"github.com/recoup/recoup/internal/host/git"
	"github.com/recoup/recoup/internal/host/operation"
	"github.com/recoup/recoup/internal/model/apierr"
	"github.com/recoup/recoup/internal/model/commands"
	"github.com/recoup/recoup/internal/model/models"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	executorv1 "github.com/recoup/recoup/pkg/api/executor/v1"
	"github.com/recoup/recoup/services/executor/internal/repoint"
)

const (
	maxRounds = 12
	// maxMisses is how many answers may be of no use before the model is given up on.
	maxMisses = 3
	maxReply  = 64 << 10
)

const instructions = `You mend code so that a failing check passes. Answer with one JSON object and nothing else.

To see more first:
{"read": ["path"], "search": ["exact text"]}

To give the fix, which ends the conversation:
{"summary": "one sentence", "edits": [{"path": "path", "old": "text to replace", "new": "its replacement"}], "delete": ["path"]}

Paths are as the list of files has them. "old" must occur exactly once in the file; leave it empty to create a file.
` + redact.Mask + ` stands for a secret: keep it out of your edits. If you see no fix, give only a summary.`

// answer is what the model is asked to say.
type answer struct {
	Read    []string `json:"read"`
	Search  []string `json:"search"`
	Summary string   `json:"summary"`
	Edits   []edit   `json:"edits"`
	Delete  []string `json:"delete"`
}

var errNoAnswer = errors.New("that was not the JSON object that was asked for")

// objectStart passes over the braces of code that the model quotes.
var objectStart = regexp.MustCompile(`\{\s*"`)

// parseAnswer takes the first object that says anything, since models put
// fences and prose around it.
func parseAnswer(text string) (answer, error) {
	for _, start := range objectStart.FindAllStringIndex(text, 32) {
		var a answer
		if json.NewDecoder(strings.NewReader(text[start[0]:])).Decode(&a) == nil && len(a.Read)+len(a.Search)+len(a.Summary)+len(a.Edits)+len(a.Delete) > 0 {
			return a, nil
		}
	}
	return answer{}, errNoAnswer
}

// Ask puts a request's brief to its model.
func Ask(ctx context.Context, op *operation.Op, procs *proc.Supervisor, req *executorv1.AskModelRequest) (*executorv1.ModelReply, error) {
	model, err := models.Resolve(req.GetModel())
	if err != nil {
		return nil, err
	}
	p, err := newProvider(model, op.Env)
	if err != nil {
		return nil, err
	}
	op.Redactor = p.redactor
	limit := commands.Timeout(req.GetTimeout())
	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()

	op.Notef("Asking %s.", model.GetModel())
	var text string
	if req.GetScratch() == nil {
		text, err = p.complete(limited, []message{{user, op.Redactor.String(req.GetBrief())}}, false)
	} else {
		text, err = fix(limited, op, p, git.New(procs, op.Env, req.GetScratch().GetRoot()), req)
	}
	if p.used != nil {
		op.Used(p.used)
	}
	if err != nil && ctx.Err() == nil && limited.Err() != nil {
		err = apierr.Fault(apierr.TurnFailed, nil, "the model at %s took longer than %v", p.shownURL(), limit)
	}
	if err != nil {
		return nil, err
	}
	text = clip.TailText(op.Redactor.String(text), maxReply)
	op.Emit(&commonv1.Activity{Kind: &commonv1.Activity_Message{Message: text + "\n"}})
	return &executorv1.ModelReply{Text: text}, nil
}

// fix holds the conversation that ends in edits to the scratch copy, and returns its summary.
func fix(ctx context.Context, op *operation.Op, p *provider, g git.Git, req *executorv1.AskModelRequest) (string, error) {
	scratch := req.GetScratch()
	dir, err := repoint.Directory(scratch, cmp.Or(req.GetDirectory(), scratch.GetLiveRoot()))
	if err != nil {
		return "", err
	}
	here, err := filepath.Rel(scratch.GetRoot(), dir)
	if err != nil {
		return "", err
	}
	project, err := openProject(ctx, g, scratch.GetRoot(), op.Redactor)
	if err != nil {
		return "", err
	}
	defer project.root.Close()
	// The model knows files by their paths from the top.
	brief := op.Redactor.String(repoint.Canonicalize(scratch.GetLiveRoot(), req.GetBrief()))
	brief = strings.ReplaceAll(brief, scratch.GetLiveRoot()+string(filepath.Separator), "")
	messages := []message{{system, instructions}, {user, brief + project.overview(filepath.ToSlash(here), brief)}}

	for round, misses := 1, 0; ; round++ {
		text, err := p.complete(ctx, messages, true)
		if err != nil {
			return "", err
		}
		var next string
		a, err := parseAnswer(text)
		switch {
		case err != nil:
		case len(a.Edits)+len(a.Delete) == 0 && len(a.Read)+len(a.Search) > 0:
			op.Notef("The model looks at %s.", clip.Head(op.Redactor.String(strings.Join(append(a.Read, a.Search...), ", ")), 200))
			next = project.show(a.Read) + project.search(a.Search)
		default:
			var plan []rewrite
			if plan, err = project.plan(a.Edits, a.Delete); err == nil {
				if err := op.PassPointOfNoReturn(apierr.Fault(apierr.TurnInterrupted, nil, "the host stopped amid the model's edits")); err != nil {
					return "", err
				}
				return a.Summary, project.write(plan, op.Env.Umask())
			}
		}
		if err != nil {
			if misses++; misses == maxMisses {
				return "", apierr.Fault(apierr.TurnFailed, []byte(text), "the model gave %d answers that could not be used; the last: %v", misses, err)
			}
			next = fmt.Sprintf("Nothing was changed: %v. Answer again.", err)
		}
		if round == maxRounds {
			return "", apierr.Fault(apierr.TurnFailed, nil, "the model gave no fix in %d rounds", round)
		}
		if text != "" { // Some providers refuse an empty message, although they send them.
			messages = append(messages, message{assistant, op.Redactor.String(text)}, message{user, op.Redactor.String(next)})
		}
	}
}
