package drill

import (
	"context"
	"os"
	"path/filepath"

	"github.com/recoup/recoup/internal/host/git"
)

// The project is two shell scripts, so that it runs wherever git does.
const (
	totalFile = "total.sh"
	gateLine  = "sh check.sh"

	totalBefore = `# Prints the sum of the prices that it is given.
sum=0
for price in "$@"; do sum=$((sum + price)); done
echo "$sum"
`
	// The scripted agent's first try takes off the percentage as an amount.
	totalWrong = `# Prints the sum of the prices that it is given, less DISCOUNT per cent.
sum=0
for price in "$@"; do sum=$((sum + price)); done
echo "$((sum - ${DISCOUNT:-0}))"
`
	totalRight = `# Prints the sum of the prices that it is given, less DISCOUNT per cent.
sum=0
for price in "$@"; do sum=$((sum + price)); done
echo "$((sum - sum * ${DISCOUNT:-0} / 100))"
`
	// The check leaks a secret, as careless ones do.
	check = `echo "checking with the token $` + secretVariable + `"
got=$(DISCOUNT=10 sh total.sh 120 80)
[ "$got" = 180 ] || { echo "FAIL: 200 less 10% is 180, not $got"; exit 1; }
echo "ok"
`
	secretVariable = "SHOP_API_TOKEN"
)

func makeProject(ctx context.Context, g git.Git, dir string) error {
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	for name, content := range map[string]string{totalFile: totalBefore, "check.sh": check} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644); err != nil {
			return err
		}
	}
	for _, args := range [][]string{
		{"init", "--quiet", "--initial-branch=main"},
		{"add", "."},
		{"-c", "user.name=Drill", "-c", "user.email=drill@example.com", "commit", "--quiet", "--message=Add up prices"},
	} {
		if err := g.In(dir).Run(ctx, args...); err != nil {
			return err
		}
	}
	return nil
}
