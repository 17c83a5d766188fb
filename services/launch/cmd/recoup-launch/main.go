// Command recoup-launch runs the launch service as a process of its own.
package main

import (
	"github.com/recoup/recoup/internal/server/service"
	"github.com/recoup/recoup/services/launch"
)

func main() { service.Main(launch.Definition) }
