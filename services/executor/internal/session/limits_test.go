package session

import (
	"path/filepath"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/recoup/recoup/internal/base/environ"
	"github.com/recoup/recoup/internal/model/apierr"
	commonv1 "github.com/recoup/recoup/pkg/api/common/v1"
)

func TestALimitIsSharedByOneLoginUntilATurnSucceeds(t *testing.T) {
	agent := &commonv1.Agent{Program: &commonv1.Agent_CommandLine{CommandLine: "agent"}}
	env, path := environ.Env{"HOME=/home/me", "MY_TOKEN=first-secret"}, filepath.Join(t.TempDir(), "limits.json")
	limit := &commonv1.Fault{Category: apierr.AgentRateLimited, ResetsAt: timestamppb.New(time.Now().Add(time.Hour))}
	openLimits(path).learn(loginOf(agent, env), apierr.FromFault(limit))

	known := openLimits(path)
	for change, isShared := range map[string]bool{"PWD=/elsewhere": true, "MY_TOKEN=other-secret": false, "CODEX_HOME=/work": false} {
		if err := known.check(loginOf(agent, env.With(change))); (err != nil) != isShared {
			t.Errorf("with %s it gives %v", change, err)
		}
	}
	known.learn(loginOf(agent, env), nil)
	if err := openLimits(path).check(loginOf(agent, env)); err != nil {
		t.Errorf("after a turn that succeeded it gives %v", err)
	}
}
