image: localhost/node-exporter:debian-13
port: 9100
# A folder of the node with *.prom files to serve too.
textfileFolder: ""
