// Command recoup runs coding agents and gets their tasks through failures.
package main

import (
	"os"

	"github.com/recoup/recoup/cmd/recoup/internal/cli"
	"github.com/recoup/recoup/internal/server/service"
	"github.com/recoup/recoup/services/executor"
	"github.com/recoup/recoup/services/launch"
	"github.com/recoup/recoup/services/materializer"
	"github.com/recoup/recoup/services/recovery"
)

func main() {
	// Each comes after those that it calls, so they close in the opposite order.
	os.Exit(cli.Main([]service.Definition{executor.Definition, materializer.Definition, recovery.Definition, launch.Definition}))
}
