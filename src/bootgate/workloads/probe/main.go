// The probe is bootgate's one program on a node: the workload of every test pod,
// and the agent through which the harness runs commands and sends traffic.
package main

import (
	"fmt"
	"os"
)

func main() {
	commands := map[string]func([]string) error{
		"agent": agent, "once": once, "serve": serve, "note": note, "pipe": pipe,
		"say": say, "talk": talk, "threads": holdThreads, "csi": storageDriver, "stand": stand,
		"view": view, "devices": devicePlugin,
		"lodge": lodge, "enter": enter, "reside": reside,
	}
	if len(os.Args) < 2 || commands[os.Args[1]] == nil {
		fmt.Fprintln(os.Stderr, "usage: probe agent|once|serve|note|pipe|say|talk|threads|csi|stand|view|devices [arguments]")
		os.Exit(2)
	}
	if err := commands[os.Args[1]](os.Args[2:]); err != nil {
		fmt.Fprintln(os.Stderr, "probe:", err)
		os.Exit(1)
	}
}
