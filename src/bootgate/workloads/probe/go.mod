module bootgate/probe

go 1.24
