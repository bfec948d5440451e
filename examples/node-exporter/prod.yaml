# Scripts on our nodes leave their metrics here. The node image must provide the folder.
textfileFolder: /run/node-metrics
