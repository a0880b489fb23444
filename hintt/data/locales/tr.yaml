language: tr
prompt_name: Turkish
unit: word
folders: [Turkish]
