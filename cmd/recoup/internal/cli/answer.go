package cli

import (
	"context"
	"math"
	"strings"

	"github.com/spf13/cobra"

	"github.com/recoup/recoup/cmd/recoup/internal/follow"
	"github.com/recoup/recoup/cmd/recoup/internal/view"
	"github.com/recoup/recoup/internal/base/enum"
	"github.com/recoup/recoup/internal/base/ids"
	"github.com/recoup/recoup/internal/model/apierr"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
	launchv1 "github.com/recoup/recoup/pkg/api/launch/v1"
)

var ruleScopes = map[string]commonv1.RuleScope{
	"task":       commonv1.RuleScope_RULE_SCOPE_TASK,
	"repo":       commonv1.RuleScope_RULE_SCOPE_REPOSITORY,
	"repository": commonv1.RuleScope_RULE_SCOPE_REPOSITORY,
}

func (a *app) answerCommand() *cobra.Command {
	var scope string
	cmd := &cobra.Command{
		Use:   "answer ID yes|always|no [REASON]",
		Short: "Answer the agent's oldest question",
		Long: `Answer the agent's oldest question.

"always" allows this very request for the rest of the task. With --for, it keeps the
rule that the question offers, such as "go test *". A reason for "no" is passed to the
agent at once. "allow" and "deny" are the same as "yes" and "no".`,
		Example: `  recoup task answer 3f2a yes
  recoup task answer 3f2a always --for repo
  recoup task answer 3f2a no "use printf"`,
		Args:              takes(2, math.MaxInt),
		ValidArgsFunction: oneOf("yes", "always", "no"),
	}
	cmd.Flags().StringVar(&scope, "for", "", "with always: keep the offered rule for the `task|repo`")
	return a.client(cmd, func(ctx context.Context, args []string) error {
		req, isAnswer := follow.ParseAnswer(strings.Join(args[1:], " "))
		if !isAnswer {
			return usage("%q is no answer; say yes, always or no (or allow or deny), and give a reason only with no", strings.Join(args[1:], " "))
		}
		if req.Scope = ruleScopes[strings.ToLower(scope)]; scope != "" && req.GetScope() == commonv1.RuleScope_RULE_SCOPE_UNSPECIFIED {
			return usage("--for takes task or repo, not %q", scope)
		}
		return a.answerTask(ctx, args[0], req)
	})
}

func (a *app) answerTask(ctx context.Context, id string, req *launchv1.AnswerTaskRequest) error {
	t, err := a.findTask(ctx, id)
	if err != nil {
		return err
	}
	if len(t.GetQuestions()) == 0 { // The request must name one.
		return apierr.New(apierr.WrongState, "task %s is %s, and has no open question; `recoup task prompt` sends it a message", ids.Short(t.GetId()), enum.Name(t.GetState()))
	}
	question := t.GetQuestions()[0]
	req.TaskId, req.QuestionId = t.GetId(), question.GetId()
	resp, err := a.launch.AnswerTask(ctx, req)
	if err != nil {
		return err
	}
	ruling := "Allowed"
	if req.GetAnswer() == commonv1.Answer_ANSWER_DENY {
		ruling = "Denied"
	}
	a.progress.Notef("%s: %s", ruling, view.Request(question.GetToolCall(), t.GetWorkspacePath()))
	if req.GetScope() != commonv1.RuleScope_RULE_SCOPE_UNSPECIFIED {
		a.progress.Notef("From now on, %s is allowed. `recoup rules list` shows such rules.", view.Covered(question.GetOffer(), question.GetToolCall()))
	}
	return a.showTask(resp.GetTask())
}

func (a *app) rulesCommand() *cobra.Command {
	var task string
	list := &cobra.Command{Use: "list", Short: `List what you have allowed with "always"`, Args: cobra.NoArgs}
	drop := &cobra.Command{Use: "drop RULE", Short: "Drop a rule, so that the agent has to ask again", Args: takes(1, 1), ValidArgsFunction: a.fromServer(a.ruleIDs)}
	for _, cmd := range []*cobra.Command{list, drop} {
		cmd.Flags().StringVar(&task, "task", "", "use the rules on the host of the task `ID`, in place of this machine's")
	}
	return group("rules", "List and drop what agents may do without asking",
		a.connected(list, func(ctx context.Context, _ []string) error {
			resp, err := a.launch.ListHostRules(ctx, &launchv1.ListHostRulesRequest{TaskId: task})
			if err != nil {
				return err
			}
			return a.result(resp, func() {
				if len(resp.GetRules()) == 0 {
					a.progress.Printf(`There are no rules. The answer "always" to an agent's question makes one.`)
					return
				}
				a.out.Rules(resp.GetRules())
			})
		}),
		a.connected(drop, func(ctx context.Context, args []string) error {
			resp, err := a.launch.DropHostRule(ctx, &launchv1.DropHostRuleRequest{RuleId: args[0], TaskId: task})
			if err != nil {
				return err
			}
			return a.result(resp, func() {
				a.out.Checkf(true, "Rule %s is dropped. It held %s.", ids.Short(resp.GetRule().GetId()), view.Where(resp.GetRule()))
			})
		}),
	)
}
