language: ko
prompt_name: Korean
unit: character
folders: [Korean]
