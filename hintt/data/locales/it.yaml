language: it
prompt_name: Italian
unit: word
folders: [Italian]
