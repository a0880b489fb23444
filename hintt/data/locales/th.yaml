language: th
prompt_name: Thai
unit: character
folders: [Thai]
