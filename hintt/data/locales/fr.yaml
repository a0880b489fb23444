language: fr
prompt_name: French
unit: word
folders: [French]
