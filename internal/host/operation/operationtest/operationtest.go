// Package operationtest runs work as a real operation, without a server.
package operationtest

import (
	"context"
	"strings"
	"testing"

	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/recoup/recoup/internal/base/environ"
	"github.com/recoup/recoup/internal/host/operation"
	hostv1 "github.com/recoup/recoup/pkg/api/host/v1"
)

// Run returns the work's error, and as text all that its caller would have been shown:
// output as it came, and each note or heal on a line. A heal begins with "Healed: ".
func Run(t testing.TB, env environ.Env, work func(context.Context, *operation.Op) error) (shown string, err error) {
	t.Helper()
	table := operation.NewTable(t.TempDir(), func(string) (environ.Env, error) { return env, nil })
	defer table.Close()

	var text strings.Builder
	var workErr error
	err = operation.Serve(t.Context(), table, &hostv1.Operation{Owner: "test", Name: "test"},
		func(ctx context.Context, op *operation.Op) (*emptypb.Empty, error) {
			workErr = work(ctx, op)
			return &emptypb.Empty{}, nil
		},
		func(p *hostv1.Progress, _ *emptypb.Empty) error {
			for _, a := range p.GetActivities() {
				text.Write(a.GetOutput())
				if a.GetNote() != "" {
					text.WriteString(a.GetNote() + "\n")
				}
				if a.GetHeal() != nil {
					text.WriteString("Healed: " + a.GetHeal().GetMessage() + "\n")
				}
			}
			return nil
		})
	if err != nil {
		t.Fatal(err)
	}
	return text.String(), workErr
}
