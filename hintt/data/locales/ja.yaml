language: ja
prompt_name: Japanese
unit: character
folders: [Japanese]
