apiVersion: 1
providers:
  - name: Tygel
    folder: Tygel
    folderUid: tygel
    type: file
    options:
      path: /etc/tygel/dashboards
